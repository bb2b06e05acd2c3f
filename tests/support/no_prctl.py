"""Run a command on a Linux where, as on macOS, no process can end with its parent or adopt orphans.

A seccomp filter makes those two prctl calls do nothing, in every process below this one.
"""

import ctypes
import os
import platform
import struct
import sys

PRCTL = {"x86_64": 157, "aarch64": 167}
# The options of prctl.
PDEATHSIG = 1
GET_PDEATHSIG = 2
SECCOMP = 22
SUBREAPER = 36
NO_NEW_PRIVS = 38
FILTER = 2  # A mode of SECCOMP.
# A filter's instructions, and its verdicts.
LOAD = 0x20
JUMP_IF_EQUAL = 0x15
RETURN = 0x06
ALLOW = 0x7FFF0000
PRETEND = 0x00050000


def switch_off() -> None:
    steps = [
        (LOAD, 0, 0, 0),  # The call's number.
        (JUMP_IF_EQUAL, 0, 3, PRCTL[platform.machine()]),
        (LOAD, 0, 0, 16),  # Its first argument.
        (JUMP_IF_EQUAL, 2, 0, PDEATHSIG),
        (JUMP_IF_EQUAL, 1, 0, SUBREAPER),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, PRETEND),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    prctl(NO_NEW_PRIVS, 1, 0, 0, 0)
    prctl(SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)

    prctl(PDEATHSIG, 9, 0, 0, 0)
    signal = ctypes.c_int()
    prctl(GET_PDEATHSIG, ctypes.byref(signal), 0, 0, 0)
    if signal.value:
        raise SystemExit("prctl still works.")


if __name__ == "__main__":
    if sys.platform == "linux":
        switch_off()
    os.execv(sys.argv[1], sys.argv[1:])
