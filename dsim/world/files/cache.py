"""The page cache: the changes to a host's files that are not yet sure to survive a crash."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from dsim.kernel.streams import Stream
from dsim.world.files.contents import Edit, Fate, loss_rate, settle
from dsim.world.files.labels import label_of
from dsim.world.files.nodes import BLOCK_BYTES, File, Folder, Node

_MAX_CHANGES_TOLD = 10
Entry = tuple[Folder, str, Node | None]


@dataclass(eq=False, slots=True)
class Naming:
    """A change to folders, which survives whole or not at all."""

    serial: int
    text: str
    before: list[Entry]
    # It cannot survive without these, or the folders would be left in a state that is no tree.
    needs: list["Naming"] = field(default_factory=list)


class PageCache:
    def __init__(self) -> None:
        self.serial = 0
        self._edits: dict[File, deque[Edit]] = {}
        # The pages that a failed sync has marked clean, though the disk does not have them.
        self._dropped: dict[File, set[int]] = {}
        self._namings: dict[Naming, None] = {}
        self._in_folder: dict[Folder, deque[Naming]] = {}
        self._latest: dict[object, Naming] = {}

    def edit(self, file: File, offset: int, data: bytes | None) -> None:
        file.load()
        self.serial += 1
        edit = Edit(self.serial, offset, data)
        edit.apply(file.cached)
        if data and (dropped := self._dropped.get(file)):
            pages = range(offset // BLOCK_BYTES, (offset + len(data) - 1) // BLOCK_BYTES + 1)
            if not dropped.isdisjoint(pages):  # They are dirty again, with all that they hold.
                dropped.difference_update(pages)
                start, end = pages.start * BLOCK_BYTES, pages.stop * BLOCK_BYTES
                edit = Edit(self.serial, start, bytes(file.cached[start:end]))
        self._edits.setdefault(file, deque()).append(edit)

    def name(self, text: str, entries: Sequence[Entry]) -> None:
        self.serial += 1
        naming = Naming(self.serial, text, [(f, name, f.get(name)) for f, name, _ in entries])
        keys: list[object] = [(folder, name) for folder, name, _ in entries]
        (folder, _, node), (_, _, replaced) = entries[-1], naming.before[-1]
        if isinstance(replaced, Folder):  # It had to be emptied first.
            naming.needs += self._in_folder.get(replaced, ())
        if entries[0][0] is not folder:  # What moves must not end up in a folder that is lost.
            above = folder
            while above.parent is not None:
                if made := self._latest.get((above.parent, above.name)):
                    naming.needs.append(made)
                above = above.parent
            keys += ["the last move of a folder"] * isinstance(node, Folder)
        for key in keys:
            if earlier := self._latest.get(key):
                naming.needs.append(earlier)
            self._latest[key] = naming
        for folder, name, node in entries:
            folder.put(name, node)
            self._in_folder.setdefault(folder, deque()).append(naming)
        self._namings[naming] = None

    def sync(self, node: Node | None, serial: int) -> None:
        """Makes the changes up to `serial` durable. None is every file and folder."""
        if node is None:
            for each in [*self._edits, *self._in_folder]:
                self.sync(each, serial)
        elif isinstance(node, File) and (edits := self._edits.get(node)):
            while edits and edits[0].serial <= serial:
                edits.popleft().apply(node.durable)
            if not edits:
                del self._edits[node]
        elif isinstance(node, Folder) and (namings := self._in_folder.get(node)):
            while namings and namings[0].serial <= serial:
                self._commit(namings.popleft())
            if not namings:
                del self._in_folder[node]

    def drop(self, file: File, *, evicts: bool) -> None:
        """As Linux does when a sync fails: the next one succeeds, and writes none of this."""
        dropped = self._dropped.setdefault(file, set())
        for edit in self._edits.pop(file, ()):
            if edit.data is None:
                edit.apply(file.durable)
            else:
                last = edit.offset + len(edit.data) - 1
                dropped.update(range(edit.offset // BLOCK_BYTES, last // BLOCK_BYTES + 1))
        if evicts and file.real is None:
            file.cached = file.durable.copy()
            del self._dropped[file]

    def lose_power(self, mode: str, rng: Stream) -> tuple[Counter[str], list[str]]:
        """Counts the fates of the unsynced changes, and tells the last that were not kept."""
        fates: list[tuple[int, Fate, str]] = []
        for file, edits in self._edits.items():
            label = label_of(file)
            for edit, fate in zip(edits, settle(file.durable, edits, mode, rng), strict=True):
                fates.append((edit.serial, fate, edit.told(label)))
        for file in (*self._edits, *self._dropped):
            file.cached = file.durable.copy()
        lost = self._lost_namings(mode, rng)
        fates += [(n.serial, "lost" if n in lost else "kept", n.text) for n in self._namings]
        for naming in reversed(lost):
            for folder, name, node in reversed(naming.before):
                folder.put(name, node)
        for each in self._edits, self._dropped, self._namings, self._in_folder, self._latest:
            each.clear()
        harmed = [f"{fate}: {text}" for _, fate, text in sorted(fates) if fate != "kept"]
        return Counter(fate for _, fate, _ in fates), _last_of(harmed)

    def _lost_namings(self, mode: str, rng: Stream) -> dict[Naming, None]:
        if mode in ("lose", "tear"):
            return dict(self._namings) if mode == "lose" else {}
        rate = loss_rate(rng, len(self._namings))
        lost: dict[Naming, None] = {}
        for naming in self._namings:
            if any(each in lost for each in naming.needs) or rng.chance(rate):
                lost[naming] = None
        return lost

    def _commit(self, naming: Naming) -> None:
        waiting = [naming]
        while waiting:
            if (each := waiting.pop()) in self._namings:
                del self._namings[each]
                waiting += each.needs
                each.needs, each.before = [], []


def _last_of(changes: Iterable[str]) -> list[str]:
    told = list(changes)
    more = len(told) - _MAX_CHANGES_TOLD
    return [f"{more} earlier changes", *told[more:]] if more > 1 else told
