"""Whatever a reader is given, it refuses with an InputError or gives something that works."""

import copy
import io
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sim.formats.test_runfile import GOOD, members_of, npy, zipped
from tests.sim.formats.test_version1 import KEPT
from tests.sim.test_gpu import MINE
from tests.traces import iket, proton
from tests.views import use_every_view
from warpsight.cli.options import parse_lists, parse_params
from warpsight.jobs.lookup import look_up
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.errors import InputError
from warpsight.sim.formats import reading, runfile
from warpsight.sim.gpu import load_gpu
from warpsight.sim.params import parse_value, spell_value
from warpsight.viz.app import address, link

EDGES = [0, -1, 1, 2**16, 2**31, 2**53, 2**63 - 1, 2**64, 10**400, 1e-320, 1e15, 1e308]
NUMBERS = st.sampled_from(EDGES) | st.integers(-3, 300) | st.floats()
JSON = st.recursive(
    NUMBERS | st.none() | st.booleans() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)
VALUES = st.text(max_size=8) | NUMBERS.map(str) | st.sampled_from(["true", "auto", "bf16", "1_0"])


def slots_of(value):
    """Each (container, key) of a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots_of(value[key])


@st.composite
def changed(draw, document):
    """`document` as JSON, with a few of its values replaced or removed."""
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 3))):
        if slots := list(slots_of(document)):
            container, key = slots[draw(st.integers(0, len(slots) - 1))]
            container[key] = draw(NUMBERS | JSON)
            if draw(st.integers(0, 4)) == 4:
                del container[key]
    return json.dumps(document).encode()


@st.composite
def spliced(draw, text, junk):
    at = draw(st.integers(0, len(text)))
    return text[:at] + draw(junk) + text[at + draw(st.integers(0, 12)) :]


RUNS = [GOOD, *(path.read_bytes() for path in sorted(KEPT.glob("*.run")))]
MEMBERS = st.sampled_from(range(len(RUNS))).map(lambda number: members_of(RUNS[number]))
JUNK = st.binary(max_size=6)


def assert_refused_or_usable(data):
    with suppress(InputError):
        use_every_view(reading.from_bytes(data, "x"))


@given(spliced(GOOD, JUNK))
def test_damage_to_a_run_files_zip(data):
    assert_refused_or_usable(data)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*created on Python 2")
@given(MEMBERS, st.data())
def test_damage_to_a_member(members, data):
    name = data.draw(st.sampled_from(list(members)))
    damaged = data.draw(spliced(members[name], JUNK) | st.none())
    assert_refused_or_usable(zipped({name: damaged}, members=members))


@pytest.mark.slow
@given(MEMBERS, st.data())
def test_any_values_in_a_header(members, data):
    header = data.draw(changed(json.loads(members["run.json"])))
    assert_refused_or_usable(zipped({"run.json": header}, members=members))


@pytest.mark.slow
@given(MEMBERS, st.data())
def test_any_numbers_in_a_column(members, data):
    name = data.draw(st.sampled_from(list(members)[1:]))
    values = np.load(io.BytesIO(members[name])).astype(np.int64)
    number = st.integers(-2, 12) | st.integers(-(2**63), 2**63 - 1)
    values[data.draw(st.integers(0, len(values) - 1))] = data.draw(number)
    assert_refused_or_usable(zipped({name: npy(values)}, members=members))


TRACES = [iket(), iket(inline=True), proton()]


@given(
    st.one_of(*(changed(json.loads(trace)) for trace in TRACES))
    | st.one_of(*(spliced(trace, JUNK) for trace in TRACES))
)
def test_iket_and_proton_traces(data):
    with suppress(InputError):
        run = reading.from_bytes(data, "t.json", 0)
        use_every_view(run)
        try:
            runfile.from_bytes(runfile.to_bytes(run), "t.run")
        except InputError as error:
            raise AssertionError("what was imported does not open once saved") from error


@given(text=spliced(MINE, VALUES | st.text("[]{}=.,\"'\\\n#")))
def test_gpu_files(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "fuzzed.toml").write_text(text)
    with suppress(InputError):
        assert load_gpu(path)["sm_count"] >= 1


@st.composite
def calls(draw):
    entry = draw(st.sampled_from(list(CATALOGUE.values())))
    names = st.sampled_from(list(entry.defaults)) | st.text(max_size=3)
    return entry.name, draw(st.lists(st.tuples(names, VALUES), max_size=3))


@given(calls())
def test_name_value_pairs(call):
    kernel, pairs = call
    typed = [f"{name}={value}" for name, value in pairs]
    with suppress(InputError):
        json.dumps(parse_lists(typed), allow_nan=False)
    with suppress(InputError):
        params = look_up(kernel, parse_params(typed)).params
        assert params.keys() == CATALOGUE[kernel].defaults.keys()


@given(st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False))
def test_a_value_reads_back_as_it_was_spelt(value):
    assert repr(parse_value(spell_value(value))) == repr(value)


@given(calls(), st.dictionaries(st.sampled_from(address.RUN_KEYS), VALUES, max_size=2))
def test_links(call, others):
    kernel, pairs = call
    query = {"kernel": kernel, "params": ",".join(map(":".join, pairs))} | others
    with suppress(InputError):
        choice = link.choice_of(query, None)
        assert choice.kernel in CATALOGUE
        again, entry = link.choice_of(link.query_of(choice), None), CATALOGUE[choice.kernel]
        assert entry.complete(again.params) == entry.complete(choice.params)
        assert (again.gpu, again.full, again.settings) == (choice.gpu, choice.full, choice.settings)
