import pytest

from dsim_traces.histories.edn import EdnError, UnfinishedError, parse_edn


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('[1 true "1" nil :a/b c.d$e]', [1, True, "1", None, "a/b", "c.d$e"]),
        ("(1N 2.5M 4/2 1/2 1/3 -1e3 0x1F)", [1, 2.5, 2, 0.5, "1/3", -1000.0, 31]),
        ("0.1000000000000000000001M", "0.1000000000000000000001M"),
        (str(2**70 + 1), 2**70 + 1),
        ("#{10 9 :a}", [9, 10, "a"]),
        (r"[\a \newline \u00e9 \] \"]", ["a", "\n", "é", "]", '"']),
        (r'"a\n\"\ud83d\ude00;"', 'a\n"😀;'),
        ("[1 #_ #_ 2 [3] 4 #_ #tag 5, ; no\n 6 #_7]", [1, 4, 6]),
        ("#jepsen.history.Op{:f :read}", {"f": "read"}),
        ('#object[java.net.Socket 0x1 "s"]', ["java.net.Socket", 1, "s"]),
        ("#:n{:a 1 :_/b 2 :m/c 3}", {"n/a": 1, "b": 2, "m/c": 3}),
        ("^{:m 1} {1 2, [3] 4}", {"1": 2, "[3]": 4}),
        ('[#"a\\d" #\'x/y #<Foo bar> ##Inf]', ['#"a\\d"', "#'x/y", "#<Foo bar>", float("inf")]),
    ],
)
def test_values_become_json_like(text, value):
    assert repr(parse_edn(text)) == repr((value, len(text)))


@pytest.mark.parametrize(
    "text", ["[1}", "{:a}", "{:a 1 :a true}", "1x", r'"\q"', "[#tag]", "1/0", "9" * 5000, "[" * 101]
)
def test_malformed_text_is_refused(text):
    with pytest.raises(EdnError) as caught:
        parse_edn(text)
    assert not isinstance(caught.value, UnfinishedError)


def test_text_that_stops_anywhere_is_unfinished_rather_than_wrong():
    text = '#a.B{:a [1.5e3 "x\\"y" \\space #_ 1/2 ##Inf #"r" #<a b>] ; c\n :b #:n {:c #{nil}}}'
    assert parse_edn(text, whole=False)[1] == len(text)
    for end in range(len(text)):
        with pytest.raises(UnfinishedError):
            parse_edn(text[:end], whole=False)
