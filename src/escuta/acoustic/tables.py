"""A tree that answers as given tables of tied states do."""

from collections.abc import Iterable, Sequence

import numpy as np

from escuta.acoustic.tree import LEFT, POSITION, RIGHT, Position, Tree

_AXES = (POSITION, LEFT, RIGHT)


def tree_of_tables(phones: Iterable[Sequence[np.ndarray]], width: int) -> Tree:
    """Each state of each phone has a (positions, lefts, rights) table; an axis may have size 1."""
    nodes: list[list[int]] = []
    questions: dict[bytes, int] = {}
    width = max(width, len(Position))

    def link(table: np.ndarray, columns: tuple[int, ...]) -> int:
        if (table == table.flat[0]).all():
            return ~int(table.flat[0])
        groups: dict[bytes, list[int]] = {}
        for value, part in enumerate(table):
            groups.setdefault(part.tobytes(), []).append(value)
        return halve(table, columns, list(groups.values()))

    def halve(table: np.ndarray, columns: tuple[int, ...], groups: list[list[int]]) -> int:
        """Tell apart groups of values of the first axis, within which the rest is alike."""
        if len(groups) == 1:
            return link(table[groups[0][0]], columns[1:])
        no, yes = groups[: len(groups) // 2], groups[len(groups) // 2 :]
        answers = np.zeros(width, bool)
        answers[np.concatenate(yes)] = True
        own = len(nodes)
        nodes.append([columns[0], questions.setdefault(answers.tobytes(), len(questions))])
        nodes[own] += [halve(table, columns, no), halve(table, columns, yes)]
        return own

    links = [[link(table, _AXES) for table in tables] for tables in phones]
    most = max(map(len, links))
    return Tree(
        np.array([own + own[-1:] * (most - len(own)) for own in links], np.int32),
        np.array(nodes, np.int32).reshape(-1, 4),
        np.frombuffer(b"".join(questions), bool).reshape(-1, width).copy(),
    )
