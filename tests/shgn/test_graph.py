import json
from xml.etree import ElementTree

import pytest

from common.text.parser import map_parsed
from shgn_jax import graph as command
from shgn_jax.data.endings import sentiment
from shgn_jax.graphs.drawing import draw
from shgn_jax.graphs.knowledge import Knowledge
from shgn_jax.graphs.schema import GraphSettings
from shgn_jax.graphs.story_graph import GraphBuilder, clue_tokens

CONTEXT = ["Tom baked the cakes.", "The old oven burned the cakes.", "He cried."]
TRIPLES = """\
bake /r/AtLocation kitchen
kitchen /r/HasA oven
cake /r/IsA dessert
cry /r/Causes tear
oven /r/RelatedTo heat
burn /r/RelatedTo heat
bake /r/RelatedTo it
cry /r/RelatedTo it
tom /r/IsA man
old /r/RelatedTo man
"""


@pytest.fixture
def triples(write):
    return str(write("triples", TRIPLES))


def build(triples, context=CONTEXT, **settings):
    return next(GraphBuilder(GraphSettings(**settings), Knowledge.index(triples)).build([context]))


def test_a_graph_worked_by_hand(write, triples, capsys):
    """`tear` and `heat` are one sentence's, `it` is a stop word, and a name is not looked up."""
    story = write("story.tsv", "\t".join([*CONTEXT, "The heat gave the man tears."]))
    command.main([f"--input={story}", f"--conceptnet={triples}", "--drop-ending"])
    words = [[0, 0], [1, 0], [2, 0], [2, 1], [3, 1], [4, 1], [5, 1], [6, 2]]
    concepts = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert json.loads(capsys.readouterr().out) == {
        "sentences": CONTEXT,
        "words": ["tom", "baked", "cakes", "old", "oven", "burned", "cried"],
        "concepts": ["kitchen", "dessert"],
        "clue_words": ["baked", "cakes", "oven", "burned", "cried"],
        "edges": {
            "global_to_sentence": [[0, 0], [0, 1], [0, 2]],
            "sentence_to_global": [[0, 0], [1, 0], [2, 0]],
            "sentence_to_sentence": [[0, 1], [1, 2]],
            "knowledge_to_sentence": concepts,
            "sentence_to_knowledge": [pair[::-1] for pair in concepts],
            "word_to_sentence": words,
            "sentence_to_word": [pair[::-1] for pair in words],
        },
    }


def test_jraph_numbers_nodes_type_by_type(triples):
    graph = build(triples).to_jraph()
    texts = [text for own in graph.nodes.values() for text in own]
    assert (graph.n_node.tolist(), graph.n_edge.tolist()) == ([13], [32])
    edges = {
        (texts[s], texts[r]): t
        for s, r, t in zip(graph.senders, graph.receivers, graph.edges, strict=True)
    }
    assert edges["kitchen", CONTEXT[1]] == 3
    assert edges[CONTEXT[2], "cried"] == 6
    assert (CONTEXT[1], CONTEXT[0]) not in edges


def test_the_cap_drops_hubs_first(write):
    lines = [f"{word} /r/RelatedTo {c}\n" for word in ("bake", "oven") for c in ("act", "kitchen")]
    lines += [f"act /r/RelatedTo thing{n}\n" for n in range(50)]
    triples = str(write("triples", "".join(lines)))
    assert list(build(triples).concepts) == ["kitchen", "act"]
    assert list(build(triples, max_concepts=1).concepts) == ["kitchen"]


def test_a_repeated_word_does_not_fill_the_cap_with_rare_concepts(write):
    lines = [
        "dog /r/IsA akita",
        "dog /r/IsA pet",
        "dog /r/IsA noise",
        "bark /r/IsA noise",
        "go /r/IsA move",
    ]
    lines += [f"{concept} /r/IsA thing{n}" for concept in ("pet", "noise") for n in range(40)]
    context = ["The dog went out.", "The dog went in.", "The dog sat.", "The dog barked."]
    assert list(build(str(write("triples", "\n".join(lines))), context).concepts) == [
        "noise",
        "pet",
        "akita",
    ]


def test_a_story_of_stop_words_has_only_its_sentence(triples):
    graph = build(triples, ["It was not."], global_node=False).to_jraph()
    assert (graph.n_node.tolist(), graph.n_edge.tolist()) == ([1], [0])


def test_the_control_hands_out_another_storys_concepts(triples):
    contexts = [CONTEXT, ["The oven was on.", "It rained.", "It snowed.", "The pie burned."]]
    builder = GraphBuilder(GraphSettings(), Knowledge.index(triples)).with_donors(contexts)
    concepts = [graph.concepts for graph in builder.build(contexts)]
    assert concepts == [{"heat": [0]}, {"kitchen": [0, 1], "dessert": [0, 1]}]


def test_labels():
    endings = ["She was happy .", "He wasn't happy .", "He sat on a chair."]
    assert list(map(sentiment, endings)) == ["positive", "negative", "neutral"]
    ((parse,),) = map_parsed(lambda _, parses: parses, [["She quickly bought a big red car."]], 0)
    assert [word.text for word in clue_tokens(parse)] == ["bought", "car"]


def test_the_drawing_holds_every_node_as_text(triples):
    graph = build(triples, ["A <script> & \x01.", *CONTEXT])
    svg = ElementTree.fromstring(draw(graph))
    texts = {element.text for element in svg.iter() if element.tag.endswith("text")}
    assert {"A <script> & \ufffd.", "global", "kitchen", "oven", "He cried."} <= texts
    assert not [element for element in svg.iter() if element.tag.endswith("script")]


def test_sentence_nodes_keep_their_case_unless_told_to_lower_it(triples):
    lowered = ["tom baked the cakes .", "the old oven burned the cakes .", "he cried ."]
    assert build(triples).sentences == CONTEXT != build(triples, lowered).sentences
    graph = build(triples, lower_case=True)
    assert graph == build(triples, lowered, lower_case=True)
    assert graph.sentences == [sentence.lower() for sentence in CONTEXT]
