"""Recognises a full disk or a lack of memory, which each library reports differently."""

import errno
import re

from ctassist.errors import InputError

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# SimpleITK, ONNX Runtime and torch raise plain errors, so only the text tells.
OUT_OF_MEMORY_TEXT = re.compile(r"(?i)bad[_ ]alloc|(failed to|can't|cannot) allocate|out of memory|not enough memory")
DISK_FULL_TEXT = re.compile(r"(?i)no space left|not enough space on the disk|quota exceeded")


def as_refusal(error: BaseException) -> InputError | None:
    """Words an error if memory or the disk ran out, also where a library wrapped it in another. Otherwise None."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, InputError):
            if cause.kind in ("disk_full", "out_of_memory", "out_of_space"):
                return cause
        elif isinstance(cause, MemoryError) or OUT_OF_MEMORY_TEXT.search(str(cause)):
            return InputError("out_of_memory")
        elif getattr(cause, "errno", None) in DISK_FULL or DISK_FULL_TEXT.search(str(cause)):
            return InputError("out_of_space")
        cause = cause.__cause__ or cause.__context__
    return None
