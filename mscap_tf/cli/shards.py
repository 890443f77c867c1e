"""Splitting photos among machines that know nothing of one another."""

import hashlib
import os
import re
import unicodedata
from typing import NamedTuple, Self

from mscap_tf.errors import InputError


class Shard(NamedTuple):
    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Schedulers count from 0 or from 1, so 0/n and n/n are the same shard."""
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text or "1/1")
        if not match or not int(match[2]) or int(match[1]) > int(match[2]):
            raise InputError(f"shard is {text!r}: write i/n, with i from 1 to n, as in 2/8")
        return cls(int(match[1]) % int(match[2]), int(match[2]))

    def has(self, name: str) -> bool:
        """Goes by the name alone, so that adding a photo moves no other."""
        digest = hashlib.sha256(os.fsencode(unicodedata.normalize("NFC", name))).digest()
        return int.from_bytes(digest) % self.total == self.number
