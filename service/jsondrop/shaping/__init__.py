"""Records to messages. No I/O, no asyncio, no clock."""
