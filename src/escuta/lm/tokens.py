"""Turning the words of a large text into numbers without making a string of each."""

from typing import NamedTuple

import numpy as np

from escuta.jit import inlined, kernel, tight_kernel, u64

NEWLINE = 10
END_OF_LINE = -1


class WordTable(NamedTuple):
    """A hash table of words, each held as the place in the text where it first stands."""

    slots: np.ndarray  # a word's number, or -1
    spans: np.ndarray  # (words, 2)
    size: np.ndarray  # one value: the words so far


def word_table(capacity: int) -> WordTable:
    slots = np.full(1 << (2 * capacity).bit_length(), -1, np.int32)
    return WordTable(slots, np.empty((capacity, 2), np.int32), np.zeros(1, np.int64))


def spellings(table: WordTable, text: np.ndarray) -> list[str]:
    view, (starts, ends) = memoryview(text.data), table.spans[: table.size[0]].T.tolist()
    return [str(view[start:end], "utf-8") for start, end in zip(starts, ends, strict=True)]


@inlined
def next_field(text: np.ndarray, at: int) -> tuple[int, int]:
    """The span of the next field on this line; an empty one at the newline, which must come."""
    while text[u64(at)] <= 32 and text[u64(at)] != NEWLINE:
        at += 1
    end = at
    while text[u64(end)] > 32:
        end += 1
    return at, end


@inlined
def word_number(table: WordTable, text: np.ndarray, start: int, end: int, add: bool) -> int:
    """The number of the word at start:end; -1 if it is new and is not, or cannot be, added."""
    code = u64(0)
    for at in range(start, end):
        code = (code + u64(text[u64(at)])) * u64(0x9E3779B97F4A7C15)
    mask = u64(len(table.slots) - 1)
    slot = (code >> u64(32)) & mask
    while table.slots[slot] >= 0:
        word = table.slots[slot]
        held, length, same = table.spans[word, 0], end - start, 0
        if table.spans[word, 1] - held == length:
            while same < length and text[u64(held + same)] == text[u64(start + same)]:
                same += 1
            if same == length:
                return word
        slot = (slot + u64(1)) & mask
    if not add or table.size[0] == len(table.spans):
        return -1
    new = table.slots[slot] = table.size[0]
    table.spans[new, 0], table.spans[new, 1] = start, end
    table.size[0] += 1
    return new


def tokenise(text: str) -> tuple[list[str], np.ndarray]:
    """The distinct tokens between spaces, and the text as their numbers and END_OF_LINE."""
    data = np.frombuffer((text + "\n").encode(), np.uint8)
    numbers, capacity = np.empty(len(data), np.int32), 1 << 16  # untouched pages cost nothing
    while (count := _number_tokens(data, table := word_table(capacity), numbers)) < 0:
        capacity *= 8
    return spellings(table, data), numbers[:count]


@tight_kernel
def _number_tokens(text: np.ndarray, table: WordTable, numbers: np.ndarray) -> int:
    count = at = 0
    while at < len(text):
        start, at = next_field(text, at)
        if start == at:
            numbers[count] = END_OF_LINE
            at += 1
        else:
            numbers[count] = word_number(table, text, start, at, True)
            if numbers[count] < 0:
                return -1
        count += 1
    return count


@kernel
def as_sentences(
    tokens: np.ndarray, first: np.ndarray, words: np.ndarray, start: int, end: int
) -> np.ndarray:
    """Replace token t by words[first[t]:first[t + 1]], and mark each line that is not empty."""
    size = 0
    for token in tokens:
        size += 2 if token == END_OF_LINE else first[token + 1] - first[token]
    out = np.empty(size + 1, np.int32)
    out[0], count = start, 1
    for token in tokens:
        if token != END_OF_LINE:
            for k in range(first[token], first[token + 1]):
                out[count] = words[k]
                count += 1
        elif out[count - 1] != start:
            out[count], out[count + 1] = end, start
            count += 2
    return out[: count - 1]
