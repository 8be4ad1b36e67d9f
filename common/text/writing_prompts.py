"""Cuts a WritingPrompts story, as fairseq's archive spells it, into sentences."""

import re

from common.text.forms import STRAIGHT_QUOTES
from common.text.sentences import split_sentences


def split_post(line: str) -> list[str]:
    """Returns the sentences of a line of a `.wp_target` file, as it stands in the file.

    A `<newline>` ends a sentence. Marks with no word, such as `***`, join the next sentence.
    """
    line = re.sub(r"(?<=\w) ’ (?=\w)", "'", line).translate(STRAIGHT_QUOTES).replace("…", "...")
    sentences, marks = [], ""
    for paragraph in line.split("<newline>"):
        for piece in split_sentences(paragraph):
            if any(map(str.isalnum, piece)):
                sentences.append(marks + piece)
                marks = ""
            else:
                marks += piece + " "
    sentences[-1:] = [" ".join([*sentences[-1:], marks]).strip()]
    return sentences
