"""Looking through everything that a Redis holds."""

import base64
import zlib
from contextlib import suppress

_READS = {
    b"string": ("GET",),
    b"hash": ("HGETALL",),
    b"list": ("LRANGE", 0, -1),
    b"set": ("SMEMBERS",),
    b"zset": ("ZRANGE", 0, -1),
    b"stream": ("XRANGE", "-", "+"),
}


def holders(fleet, text):
    """The keys that hold it, in their name or their value, packed or not."""
    redis, found = fleet.redis.client, set()
    for key in redis.scan_iter():
        if not (read := _READS.get(redis.type(key))):
            continue
        value = redis.execute_command(read[0], key, *read[1:])
        seen = [key, value]
        for each in value.values() if isinstance(value, dict) else ():
            with suppress(ValueError, zlib.error):
                seen.append(zlib.decompress(base64.b64decode(each)))
        if text in repr(seen):
            found.add(key.decode())
    return found
