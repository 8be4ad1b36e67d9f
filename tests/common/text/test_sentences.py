import pytest

from common.text.forms import TextForm
from common.text.sentences import split_sentences

# Each is split alike as written and in both tokenised forms. A bar is a border.
IN_EVERY_FORM = [
    '"Stop!" he said. | She did not.',
    '"Duck!" Priya yelled. | "Where?" I asked. | "Here," she said.',
    '"Is it far?" asked the boy. | "Yes!" his old aunt replied.',
    '"Who is it?" Mr. Okafor called out. | Nobody came.',
    '"Wait!" Tom\'s mother shouted from the porch.',
    '"Duck!" | The ball flew past. | "Why?" | Tom said nothing.',
    'Ann turned and asked, "Why would you ever do such a thing to me?" | Tom answered slowly.',
    'She yelled "Fire!" and ran. | He said "no." | So did I.',
    '"It is late. | Go home!" Ann said.',
    "Mr. and Mrs. Lee paid $4.50. | Lt. Diaz met Dr. Wu in St. Louis.",
    "He lived on Main St. | It was big.",
    "The U.S. Navy left on Oct. 12. | We stayed in the U.S. | Tom did not.",
    "It began at 9 a.m. sharp. | It ended at 5 p.m. | We left.",
    "At 6 p.m. Tom came home. | We met at 7 p.m. Friday.",
    "He was in room No. 4. | She said no. | 3 days passed.",
    "J. K. Rowling wrote it. | John F. Abara read it.",
    "Tom got an A. | Mary got a B. | They were glad.",
    "It was Tom's. | Mary took it.",
    "I... I forgot. | Well... maybe not. | He waited... | She never came.",
    "They sold nuts, figs, etc. | We bought none.",
]
AS_WRITTEN = [
    '"Duck!" Priya Nair yelled. | "No!" She screamed.',
    "'Duck!' Priya yelled. | “Where?” I asked. | “Here…” | It was gone.",
    '"Help!" | Screams filled the hall.',
    "Why me? he wondered. | Gen. Ruiz and Rev. Cole knew.",
    "He did one more rep. | Tom clapped.",
    "C.S. Forester joined the U.S. Geological Survey. | He moved to D.C. | Life was hard.",
    "Acme Inc. hired Al Roy Jr. in May. | He lifted 50 lbs. of salt, e.g. Maldon.",
    "He won (at last!) and left. | (It was late.) | Ann said so.",
    "Well... I guess so. | It was . . . odd.",
    "Tom left. | he came back. | Then nothing",
    "`` Duck ! '' Priya yelled . | `` Why ? '' | `` Now ! '' she said .",
    "`` It is late . | `` Go home . ''",
    "they liked mr . [MALE] . | [MALE] was his `` pal . `` | `` why ? `` | it ended .",
    "we ate m & ms .",
]


@pytest.mark.parametrize("text", IN_EVERY_FORM + AS_WRITTEN)
def test_ordinary_text_is_split_as_a_reader_would(text):
    assert split_sentences(text.replace(" | ", " ")) == text.split(" | ")


@pytest.mark.parametrize("form", ["masked", "lower"])
@pytest.mark.parametrize("text", IN_EVERY_FORM)
def test_a_corpus_form_is_split_at_the_same_places(text, form):
    sentences = [TextForm(form).to_corpus(sentence) for sentence in text.split(" | ")]
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize("text", ["", " ", ". . !", '" " .', "Go.Now!Go", "... a . ) ' “ ? b"])
def test_the_sentences_join_to_the_text_so_a_story_keeps_its_split(text):
    assert " ".join(split_sentences(text)) == text.strip()


def test_the_benchmark_counts_whole_stories():
    from benchmarks.sentences import ours, recovered

    stories = [["Ann ran.", "She  fell."], ["Ann ran", "She fell."], ["Ann ran. She fell."]]
    assert recovered(ours, stories) == [True, False, False]


@pytest.mark.slow
def test_held_out_stories_with_their_stops_are_recovered(real_data):
    from benchmarks.sentences import held_out, ours, recovered

    stories = [x for x in held_out(real_data / "roc/train.tsv") if all(s[-1] == "." for s in x)]
    assert sum(recovered(ours, stories)) > 0.999 * len(stories)
