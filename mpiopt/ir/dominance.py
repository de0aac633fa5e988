"""Which blocks of a region every path to another must pass through."""

from collections.abc import Iterator, Sequence

from xdsl.ir import Block, Region


def successors(block: Block) -> Sequence[Block]:
    return () if block.last_op is None else block.last_op.successors


def reverse_postorder(region: Region) -> list[Block]:
    """The blocks that the entry reaches, each before its successors but for those of back edges."""
    if (entry := region.first_block) is None:
        return []
    finished: list[Block] = []
    seen = {entry}
    stack = [(entry, iter(successors(entry)))]
    while stack:
        block, pending = stack[-1]
        if (successor := next(pending, None)) is None:
            finished.append(block)
            stack.pop()
        elif successor not in seen and successor.parent is region:
            seen.add(successor)
            stack.append((successor, iter(successors(successor))))
    return finished[::-1]


def immediate_dominators(region: Region) -> dict[Block, Block]:
    """For each reachable block but the entry, its closest dominator, by Cooper, Harvey and Kennedy's iteration."""
    order = reverse_postorder(region)
    number = {block: index for index, block in enumerate(order)}
    edges = [(index, number[to]) for index, block in enumerate(order) for to in successors(block) if to in number]
    parent = {0: 0}

    def common(a: int, b: int) -> int:
        while a != b:
            a, b = (parent[a], b) if a > b else (a, parent[b])
        return a

    changed = True
    while changed:
        changed = False
        for source, target in edges:
            dominator = common(source, parent.get(target, source))
            changed |= parent.get(target) != dominator
            parent[target] = dominator
    return {order[index]: order[dominator] for index, dominator in parent.items() if index}


def walk_dominator_tree(region: Region) -> Iterator[tuple[Block, bool]]:
    """Yield `(block, True)` on entering each reachable block, and `(block, False)` after all that it dominates."""
    children: dict[Block, list[Block]] = {}
    if region.first_block is not region.last_block:
        for block, dominator in immediate_dominators(region).items():
            children.setdefault(dominator, []).append(block)
    stack = [] if region.first_block is None else [(region.first_block, True)]
    while stack:
        block, entering = stack.pop()
        yield block, entering
        if entering:
            stack.append((block, False))
            stack.extend((child, True) for child in reversed(children.get(block, ())))
