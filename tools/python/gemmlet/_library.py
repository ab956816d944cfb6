"""The C library: its calls, its errors and its devices."""
from __future__ import annotations

import os
import threading
from ctypes import CDLL, POINTER, byref, c_char_p, c_double, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


class Error(RuntimeError):
    """The library's message, and in `status` its kind, such as "not supported"."""

    status = ""


library = CDLL(str(FOLDER / "libgemmlet.so.0"))
library.gemmlet_open.argtypes = [c_char_p, POINTER(c_void_p)]
library.gemmlet_alloc.argtypes = [c_void_p, c_size_t, POINTER(c_void_p)]
library.gemmlet_free.argtypes = library.gemmlet_sync.argtypes = [c_void_p, c_void_p]
library.gemmlet_upload.argtypes = library.gemmlet_download.argtypes = [c_void_p, c_void_p, c_void_p, c_size_t]
library.gemmlet_prepare_sized.argtypes = [c_void_p, c_int64, c_char_p, c_size_t, POINTER(c_size_t)]
library.gemmlet_gemm_sized.argtypes = [c_void_p, c_int64, c_double, c_double, c_void_p, c_size_t]
library.gemmlet_pack_sized.argtypes = [c_void_p, c_int64, c_char_p, c_size_t, c_void_p, POINTER(c_size_t), c_char_p,
                                       c_void_p]
library.gemmlet_quantise.argtypes = [c_void_p, c_int64, c_int64, c_char_p, c_char_p, c_char_p, c_uint32, c_void_p]
library.gemmlet_version.restype = library.gemmlet_last_error.restype = library.gemmlet_status_string.restype = c_char_p


def version() -> str:
    return str(library.gemmlet_version().decode())


def check(status: int) -> None:
    if status:
        error = Error(library.gemmlet_last_error().decode(errors="replace"))
        error.status = library.gemmlet_status_string(status).decode()
        raise error


_devices: dict[str | None, c_void_p] = {}
_opening = threading.Lock()


def open_device(name: str | None) -> c_void_p:
    """Devices stay open, since a captured graph needs its kernels. An array is on the GPU that it names, so for that
    $GEMMLET_DEVICE can choose only the emulator."""
    if name not in _devices:
        asked = os.environ.get("GEMMLET_DEVICE", "")
        chosen = asked if asked.startswith("emu") else name
        with _opening:
            if chosen not in _devices:
                device = c_void_p()
                check(library.gemmlet_open(chosen.encode() if chosen else None, byref(device)))
                _devices[chosen] = device
            _devices[name] = _devices[chosen]
    return _devices[name]
