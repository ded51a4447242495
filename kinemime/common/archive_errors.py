"""What zipfile and NumPy raise on a damaged archive of arrays."""

import zipfile
import zlib
from tokenize import TokenError

DAMAGED_ARCHIVE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(TokenError, SyntaxError, MemoryError, SystemError),
)
