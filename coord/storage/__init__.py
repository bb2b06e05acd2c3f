"""The store: where data, checkpoints and logs live, and under which keys."""

from coord.storage.matrix import Matrix
from coord.storage.store import Damaged, NotStored, Store, StoreError, write_atomically
