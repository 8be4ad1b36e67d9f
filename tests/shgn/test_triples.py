import pytest

from common.base.errors import UserError
from shgn_jax.graphs.triples import read_edges


def edges(write, content):
    return [(head, tail) for head, _, tail in read_edges(write("triples", content))]


@pytest.mark.parametrize(
    "content",
    [
        "IsA\tfig\tfruit\nAtLocation\tplum\tfruit bowl\n",
        "Fig\tIsA\tfruit\nPlum\tAtLocation\tfruit bowl\n",
        "fig\tfruit\tIsA\nplum\tfruit bowl\tAtLocation\n",
        "Fig\tis_a\tFruit\nPlum\tat location\tFruit\xa0bowl\n",
        "isa\tfig\tfruit\t1.0\natlocation\tplum\tfruit_bowl\t0.5\n",
        "/r/IsA\t/c/en/fig/n\t/c/en/fruit\t2\nAtLocation\tplum\tfruit bowl\n",
        "IsA\tfig\tfruit\nplum\tAtLocation\tfruit bowl\n",
        "fig /r/IsA fruit\nplum\t/r/AtLocation\tfruit bowl\n",
        "fig IsA fruit 1.5\nplum AtLocation fruit bowl 2\n",
        "IsA fig fruit 1\nAtLocation plum fruit_bowl 1\n",
        "fig, IsA, fruit\nplum, AtLocation, fruit bowl\n",
        '"fig";"IsA";"fruit";"1,5"\n"plum";"AtLocation";"fruit bowl";"2"\n',
        "0,fig,IsA,fruit\n1,plum,AtLocation,fruit bowl\n",
        "Relation\tHead\tTail\nIsA\tfig\tfruit\nAtLocation\tplum\tfruit bowl\n",
        ",head,relation,tail,weight\n0,fig,likes,fruit,1\n1,plum,fills,fruit bowl,2\n",
        "head,relation,tail,source\nfig,IsA,fruit,book\nplum,AtLocation,fruit bowl,web\n",
        "uri\trel\tstart\tend\n/a/1\t/r/IsA\tfig\tfruit\n/a/2\t/r/HasA\tplum\tfruit_bowl\n",
        "Fruit\n# As of May\n,,\nfig,IsA,fruit\n# More\nplum,AtLocation,fruit bowl\n",
        "Likes\tfig\tfruit\nLikes\tplum\tfruit bowl\n",
        "fig\tgrowsInto\tfruit\nplum\tliesIn\tfruit bowl\n",
        "IsA\tfig\tfruit\rAtLocation\tplum\tfruit bowl\r".encode("utf-16"),
    ],
)
def test_every_layout_gives_the_same_edges(write, content):
    assert edges(write, content) == [("fig", "fruit"), ("plum", "fruit bowl")]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Causes\tcauses\teffects\n", [("causes", "effects")]),
        ("IsA\tkinship\trelation\n", [("kinship", "relation")]),
        ("IsA\thead\ttail\n", [("head", "tail")]),
        ("7\tIsA\tnumber\t1.0\n", [("7", "number")]),
        ("# /r/IsA sign\n1,000,000 /r/IsA number\n", [("#", "sign"), ("1,000,000", "number")]),
        ("ship IsA apollo 11\nfig IsA fruit\n", [("ship", "apollo 11"), ("fig", "fruit")]),
        ('fig,IsA,"fruit, dried"\n', [("fig", "fruit, dried")]),
    ],
)
def test_concepts_that_look_like_something_else(write, content, expected):
    assert edges(write, content) == expected


@pytest.mark.parametrize(
    ("content", "relation"),
    [
        ("/a/[x]\t/r/IsA\t/c/en/fig/n\t/c/en/fruit\t{}\n", "IsA"),
        ("fig /r/IsA fruit\n", "IsA"),
        ("fig,fruit,is_a\n", "IsA"),
        ("not_capable_of\tfig\tfruit\n", "NotCapableOf"),
        ("tail,relation,head\nfruit,grows into,fig\n", "grows into"),
        ("arg2,arg1,rel\nfruit,fig,isa\n", "IsA"),
        ("relation,class,subject\nIsA,fruit,fig\n", "IsA"),
    ],
)
def test_an_edge_keeps_its_relation_and_its_direction(write, content, relation):
    assert list(read_edges(write("triples", content))) == [("fig", relation, "fruit")]


def test_relations_of_a_files_own_are_told_by_how_they_repeat(write):
    content = "".join(f"Cat{n}\tlikes\tfish{n}\n" for n in range(4))
    assert edges(write, content) == [(f"cat{n}", f"fish{n}") for n in range(4)]


def test_what_is_left_out_is_counted(write, caplog):
    content = "Fruit\nIsA\tfig\tfruit\t1\nIsA\tfig\tcar\t0\n"
    assert edges(write, content) == [("fig", "fruit")]
    assert "triples:1: skipped a title or comment (1 in all)" in caplog.text
    assert "left out 1 triples with a weight of 0 or less" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Cat\tlikes\tfish\n", ":1: cannot tell which of Cat, likes, fish .* names the columns"),
        ("IsA hot dog food\n", ":1: has 4 cells between spaces.* with tabs"),
        ("e1\tIsA\tfig\tfruit\n", ":1: has 4 cells between tabs.* name any other columns"),
        ("IsA\ta\tb\nIsA\tc\td\ncat\tlikes\tfish\n", ":3: expected a relation, .* found 'cat'"),
        ("fig\tfruit\n", ":1: expected a relation and two concepts"),
    ],
)
def test_unclear_files_say_what_settles_them(write, content, message):
    with pytest.raises(UserError, match=message):
        edges(write, content)
