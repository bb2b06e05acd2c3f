"""The slot time that each owner has lately had in each pool."""

from collections.abc import Collection

HALF_LIFE_SECONDS = 600

Account = tuple[str, str]  # A pool and an owner.


class Usage:
    def __init__(self) -> None:
        self._seconds: dict[Account, float] = {}
        self._aged_at: float | None = None

    def __getitem__(self, account: Account) -> float:
        return self._seconds.get(account, 0)

    def charge(self, account: Account, slot_seconds: float) -> None:
        self._seconds[account] = self[account] + slot_seconds

    def update(self, accounts: Collection[Account], now: float) -> None:
        """Keep only those accounts, and let their past fade.

        An owner who arrives starts level with the pool's heaviest user. From nothing, they would
        have the pool to themselves until they had caught up.
        """
        age = 0 if self._aged_at is None else max(0, now - self._aged_at)
        fading = 0.5 ** (age / HALF_LIFE_SECONDS)
        heaviest: dict[str, float] = {}
        for (pool, _), seconds in self._seconds.items():
            heaviest[pool] = max(seconds, heaviest.get(pool, 0))
        self._seconds = {
            account: fading * self._seconds.get(account, heaviest.get(account[0], 0))
            for account in accounts
        }
        self._aged_at = now
