"""Prints each story's sentences and events, as one line of JSON.

python -m etrica_jax.events --input stories.csv
"""

import json

from common.base import cli
from common.commands.flags import add_input_flags, input_stories
from etrica_jax.planning.extraction import extract_events


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    add_input_flags(parser)
    args = parser.parse_args(argv)
    stories = input_stories(args)
    extracted = extract_events([story.sentences for story in stories])
    for story, events in zip(stories, extracted, strict=True):
        if story.plan:
            fits = len(story.plan) == len(story.sentences) - 1
            events = (events[0], *story.plan) if fits else story.plan
        print(json.dumps({"sentences": story.sentences, "events": events}, ensure_ascii=False))


if __name__ == "__main__":
    cli.run(main)
