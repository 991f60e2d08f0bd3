"""Bit twiddling: a CRC without a table, and counting bits."""

from typing import Any

import numpy as np


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    return (np.random.default_rng(0).integers(0, 256, 100 * side, np.uint8),)


def function(data: Any) -> Any:
    crc, ones = 0xFFFFFFFF, 0
    for byte in data:
        crc ^= int(byte)
        for _ in range(8):
            crc = (crc >> 1) ^ (0xEDB88320 & -(crc & 1))
        rest = crc
        while rest:
            rest &= rest - 1
            ones += 1
    return crc, ones
