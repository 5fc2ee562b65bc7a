"""A bounded table for per-client state."""

from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(Generic[Key, Value]):
    """Keeps at most `capacity` entries in two generations. Reading an entry renews it, so the idle ones are dropped."""

    def __init__(self, capacity: int) -> None:
        self._half = capacity // 2
        self._young: dict[Key, Value] = {}
        self._old: dict[Key, Value] = {}

    def __len__(self) -> int:
        return len(self._young) + len(self._old)

    def get(self, key: Key) -> Value | None:
        value = self._young.get(key)
        if value is None and (value := self._old.pop(key, None)) is not None:
            self.put(key, value)
        return value

    def put(self, key: Key, value: Value) -> None:
        if len(self._young) >= self._half and key not in self._young:
            self.age()
        self._young[key] = value

    def age(self) -> None:
        """Drops whatever was not used since the last call."""
        self._old, self._young = self._young, {}
