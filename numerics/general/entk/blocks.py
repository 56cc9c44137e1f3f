"""The parameters, as blocks that each have every use accounted for, or else fall back on autograd's gradient."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

from torch import Tensor

from slopecheck.numerics.general.entk.digits import Digits, count, group, packed, restrict, whole
from slopecheck.numerics.general.entk.flow import SPLITS, carried_digits
from slopecheck.numerics.general.entk.gradients import Gradients, squared_norms
from slopecheck.numerics.general.entk.graph import RESHAPES, Edge, Graph, Node, kind, shape_of
from slopecheck.numerics.general.entk.linearisation import Linearisation
from slopecheck.numerics.general.entk.uses import Use, direct_use, find_use

_TRANSPOSES = frozenset({"T", "Transpose", "Permute"})
_REARRANGEMENTS = RESHAPES | SPLITS | _TRANSPOSES
MAX_CHAIN = 16  # rearrangements followed between a parameter and its use


class Block(NamedTuple):
    """A parameter or a piece of one. Each output reaches it through just one group of rows, in all of its uses."""

    name: str
    uses: tuple[Use, ...]
    row_digits: tuple[Digits, ...]  # for each use, where the same output digits lie in its rows

    @property
    def digits(self) -> Digits:
        return packed(self.row_digits[0])

    def coarsened(self, digits: Digits) -> "Block":
        return Block(self.name, self.uses, tuple(restrict(own, digits) for own in self.row_digits))

    def gradients(self, at: dict[Edge, Tensor]) -> list[Gradients]:
        pairs = zip(self.uses, self.row_digits, strict=True)
        return [use.gradients(at[use.result], digits) for use, digits in pairs if use.result in at]

    def squared_norms(self, at: dict[Edge, Tensor], samples: Digits) -> Tensor:
        """The squared norms of the groups' gradients, summed within each value of the coarser digits `samples`."""
        norms = squared_norms(self.gradients(at), count(self.digits))
        return norms if self.digits == samples else group(norms, restrict(self.digits, samples)).sum(1)

    def has_one_row_for_each(self, samples: Digits) -> bool:
        """Whether its only use works row by row, and the rows are the samples in order."""
        use = self.uses[0]
        in_order = self.row_digits == (samples,) == (packed(samples),)
        return use.by_rows and in_order and use.shape[0] == count(samples)


def results_of(blocks: Sequence[Block]) -> list[Edge]:
    return list(dict.fromkeys([use.result for block in blocks for use in block.uses]))


def find_blocks(at: Linearisation) -> list[Block]:
    graph, outputs, parameters = at.graph, at.outputs, at.parameters
    carried = carried_digits(graph, outputs)
    if any(dtype.is_complex for dtype in at.dtypes):
        return [Block(name, (direct_use(edge),), ((),)) for edge, name in parameters.items()]
    # An output has a reader that the graph does not list, so no chain may be followed through one.
    if not graph.consumers.keys().isdisjoint(outputs):
        graph = graph._replace(
            consumers={edge: found for edge, found in graph.consumers.items() if edge not in outputs}
        )
    return [
        _block(graph, carried, piece, name)
        for edge, name in parameters.items()
        for piece in _pieces(graph, carried, edge)
    ]


def shared_digits(blocks: Sequence[Block], outputs: Sequence[Edge]) -> Digits:
    """The digits that keep every block's groups apart. Their values are what the rest of the code calls samples."""
    digits = whole(shape_of(outputs[0]))
    for other in [*(whole(shape_of(edge)) for edge in outputs), *(block.digits for block in blocks)]:
        digits = restrict(digits, other)
    return digits


def _pieces(graph: Graph, carried: dict[Edge, Digits], edge: Edge, depth: int = 0) -> Iterator[Edge]:
    """A parameter that is only ever rearranged or cut up can be replaced by the results: the kernel is the same."""
    readers = graph.consumers.get(edge, [])
    if len(readers) == 1 and kind(node := readers[0][0]) in _REARRANGEMENTS and depth < MAX_CHAIN:
        for index in range(len(node._input_metadata)):
            if (node, index) in carried:
                yield from _pieces(graph, carried, (node, index), depth + 1)
    else:
        yield edge


def _block(graph: Graph, carried: dict[Edge, Digits], edge: Edge, name: str) -> Block:
    found = list(_uses(graph, edge, False, 0))
    uses = tuple([use for use in found if use is not None and 0 not in use.shape])
    if len(uses) == len(found) and (row_digits := _in_common(*[use.row_digits(carried) for use in uses]))[0]:
        return Block(name, uses, row_digits)
    return Block(name, (direct_use(edge),), ((),))


@lru_cache(maxsize=1024)
def _in_common(*of_uses: Digits) -> tuple[Digits, ...]:
    shared = reduce(restrict, of_uses)
    return tuple(restrict(digits, shared) for digits in of_uses)


def _uses(graph: Graph, edge: Edge, transposed: bool, depth: int) -> Iterator[Use | None]:
    """Every use of a tensor, with None for each one that has no rule."""
    if edge not in graph.consumers or depth > MAX_CHAIN:
        yield None
        return
    for node, slot in graph.consumers[edge]:
        name = kind(node)
        if name in RESHAPES and (not transposed or shape_of((node, 0)) == shape_of(edge)):
            yield from _uses(graph, (node, 0), transposed, depth + 1)
        elif name in _TRANSPOSES and len(shape_of(edge)) == 2 and _swaps_axes(name, node):
            yield from _uses(graph, (node, 0), not transposed, depth + 1)
        else:
            yield find_use(graph, node, slot, transposed)


def _swaps_axes(name: str, node: Node) -> bool:
    if name == "Transpose":
        return bool((node._saved_dim0 - node._saved_dim1) % 2)
    return name == "T" or bool(node._saved_dims[0] % 2)
