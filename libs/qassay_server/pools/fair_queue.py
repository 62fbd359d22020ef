"""A bounded queue that is fair to each caller, by serving them round-robin."""

from collections import Counter, OrderedDict
from typing import Generic, NamedTuple, TypeVar

_Item = TypeVar("_Item")


class Caller(NamedTuple):
    """Who sent a call: the name of its token, and which of that name's connections."""

    name: str
    connection: str


class FairQueue(Generic[_Item]):
    """Rotates among names, and among each name's connections, whose items stay in order.

    No admitted item is dropped. To leave room for others, a caller's waiting items count three
    times: in the total, for its name and for its connection. So one name fills at most half of the
    places, and one connection a third.

    Examples:
        >>> queue = FairQueue(size=9)
        >>> heavy, light = Caller("heavy", "1"), Caller("light", "1")
        >>> [queue.offer(item, heavy) for item in "abcd"], queue.offer("z", light)
        ([True, True, True, False], True)
        >>> [queue.pop() for _ in range(len(queue))]
        ['a', 'z', 'b', 'c']
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._names: OrderedDict[str, OrderedDict[str, OrderedDict[_Item, None]]] = OrderedDict()
        self._items: dict[_Item, tuple[Caller, int]] = {}
        self._places: Counter[Caller | str | None] = Counter()

    def __len__(self) -> int:
        return len(self._items)

    def offer(self, item: _Item, caller: Caller, places: int = 1) -> bool:
        """Adds an item behind its connection's others, and returns whether there was room."""
        if sum(self._places[owner] for owner in _owners(caller)) + places > self._size:
            return False
        self._add(item, caller, places)
        return True

    def ahead_of(self, caller: Caller) -> int:
        """Returns about how many items would be taken before one that this caller offered now."""
        own = self._names.get(caller.name, OrderedDict())
        before = len(own.get(caller.connection, ()))
        in_name = sum(min(len(items), before + 1) for items in own.values())
        others = (named for name, named in self._names.items() if name != caller.name)
        return in_name + sum(min(sum(map(len, named.values())), in_name + 1) for named in others)

    def put_back(self, item: _Item, caller: Caller, places: int = 1) -> None:
        """Returns an admitted item to the front, even if the queue is full."""
        self._add(item, caller, places)
        connections = self._names[caller.name]
        connections[caller.connection].move_to_end(item, last=False)
        connections.move_to_end(caller.connection, last=False)
        self._names.move_to_end(caller.name, last=False)

    def pop(self) -> _Item:
        name, connections = next(iter(self._names.items()))
        connection, items = next(iter(connections.items()))
        self._names.move_to_end(name)
        connections.move_to_end(connection)
        item = next(iter(items))
        self.discard(item)
        return item

    def discard(self, item: _Item) -> None:
        if item not in self._items:
            return
        caller, places = self._items.pop(item)
        for owner in _owners(caller):
            self._places[owner] -= places
            if not self._places[owner]:
                del self._places[owner]
        connections = self._names[caller.name]
        del connections[caller.connection][item]
        if not connections[caller.connection]:
            del connections[caller.connection]
        if not connections:
            del self._names[caller.name]

    def _add(self, item: _Item, caller: Caller, places: int) -> None:
        connections = self._names.setdefault(caller.name, OrderedDict())
        connections.setdefault(caller.connection, OrderedDict())[item] = None
        self._items[item] = caller, places
        self._places.update(dict.fromkeys(_owners(caller), places))


def _owners(caller: Caller) -> tuple[None, str, Caller]:
    return None, caller.name, caller
