"""Dependences, teams, role predicates and arrival counts."""

import pytest
from support.thread_sources import ops_named, source

from cotile import lang
from cotile.analysis.arrivals import arrival_counts
from cotile.analysis.variation import Variation

LEVELS = "parallel g by 3 : group-4, t by 128 : thread"
COPY = "dma.copy x.view(1).from({}) => y.view(1).from(0);"


def analysed(body, **options):
    (kernel,) = lang.read_text(source(body, **options), "k.co", lang.Options()).kernels
    return kernel, Variation(ops_named(kernel, "parallel")[0])


@pytest.mark.parametrize(
    ("statement", "team", "members"),
    [
        (COPY.format(0), "", 384),
        (COPY.format("g"), "g", 384),
        (COPY.format("x.at(t)"), "t", 384),
        ("inthreads (g > 0 && t < 32) " + COPY.format(0), "", 64),
        ("if (t >= 100) yield; " + COPY.format(0), "", 300),
        ("if (t < N) " + COPY.format(0), "", None),
        ("if (x.at(g) > 0) " + COPY.format(0), "g", None),
        ("foreach i in 9 { if (i > t) break; " + COPY.format(0) + "}", "t", 384),
        ("mutable int v = 0; if (g == 1) v = 1; " + COPY.format("v"), "g", 384),
        ("mutable int v = 0; foreach i in N v += i; " + COPY.format("v"), "", 384),
        ("f = dma.copy x.view(1).from(0) => local; y.at(t) = f.data.at(0);", "gt", 384),
    ],
)
def test_the_team_of_a_copy(statement, team, members):
    kernel, variation = analysed(f"{LEVELS} {{ {statement} }}")
    (copy,) = ops_named(kernel, "copy")
    assert {axis.name for axis in variation.team(copy)} == set(team)
    place = variation.nesting.places[copy]
    mask, exact = variation.roles.members(place)
    assert exact == (members is not None)
    assert variation.roles.counts(mask, place.axes).item() == (members or 384)


@pytest.mark.parametrize(
    ("triggers", "counts"),
    [
        ("inthreads (g == 0 && t == 0) trigger e.at(N);", (1, 1)),
        ("inthreads (g > 0) { trigger e.at(N); trigger e.at(N + 1); }", (256, 256)),
        ("inthreads (t < 2) trigger e[0]; inthreads (g == 2) trigger e[1];", (6, 128)),
        ("inthreads (g < 2) trigger e[0]; inthreads (g > 0) trigger e[0];", (384, 1)),
        ("trigger e.at(g);", (256, 128)),
        ("if (x.at(t) > 0) trigger e;", (384, 384)),
        ("inthreads (t < N) trigger e;", None),
        ("inthreads (g == 1) trigger.cluster e;", (256, 256)),
        ("inthreads (g == 1 && c == 0) trigger.cluster e;", None),
    ],
)
def test_an_arrival_count_is_the_number_of_distinct_threads(triggers, counts):
    launch = "parallel c by 2 : cluster parallel b by 2 : block"
    body = f"shared event e[2]; {LEVELS} {{ {triggers} }}"
    kernel, variation = analysed(body, launch=launch)
    (event,) = ops_named(kernel, "event")
    assert arrival_counts(event.value, variation) == counts
