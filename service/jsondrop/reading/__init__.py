"""Bytes to records. No I/O, no asyncio, no clock."""
