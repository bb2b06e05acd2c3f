"""Ridge regression by gradient steps: a kind of member that has only what every kind must have.

test_new_kind.py copies this folder into coord/boosters.
"""
