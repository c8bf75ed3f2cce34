"""Clusters, cooperative grids and the host's events."""

import pytest
from support.thread_sources import fiber_counts, runner, source

import cotile

CLUSTERS = "parallel c by 2 : cluster parallel b by M : block"


def test_a_multicast_gives_each_block_the_source_of_the_first():
    text = source(
        """
      shared s32 [1] s;
      tma.copy.multicast x.view(1).from(x.at(b)) => s;
      y.at(b) = 10 * s.at(0) + c;""",
        launch=CLUSTERS,
    )
    assert runner(text)([3, 9, 0, 7], 4) == [70, 71, 30, 31]
    assert fiber_counts(text) == []


def test_a_multicast_that_a_block_skips_fails_the_launch():
    body = """
      shared s32 [1] s;
      if (c == 0) tma.copy.multicast x.view(1).from(0) => s;
      y.at(b) = s.at(0);"""
    with pytest.raises(cotile.LaunchError, match="block 1 skips a multicast"):
        runner(source(body, launch=CLUSTERS))([1], 2)


def test_a_multicast_from_what_only_the_first_block_knows_is_refused():
    body = """
      shared s32 [1] s;
      tma.copy.multicast x.view(1).from(__atomic_add(y.at(0), 1)) => s;
      y.at(1) = s.at(0);"""
    with pytest.raises(cotile.CompileError, match=r":4:.*unsupported-multicast"):
        cotile.compile(source(body, launch=CLUSTERS)).k(None, None)


@pytest.mark.parametrize("guard", ["g == 1", "g == 1 && c == 1"])
def test_a_cluster_trigger_arrives_in_every_block(guard):
    body = f"""
      shared event e;
      parallel g by 2 : group-4 {{
        inthreads.async (g == 0) {{ wait e; y.at(b) = x.at(b - c + 1); }}
        inthreads.async ({guard}) {{ x.at(b) = b; trigger.cluster e; }}
      }}"""
    assert runner(source(body, launch=CLUSTERS))([0] * 6, 6) == [1, 1, 3, 3, 5, 5]


def test_a_cluster_barrier_joins_only_its_own_blocks():
    body = """
      parallel t by 4 : thread {
        if (t == 3) x.at(b) = b + 1;
        sync.barrier : cluster;
        if (t == 0) y.at(b) = x.at(b + 1 - 2 * c);
      }"""
    assert runner(source(body, launch=CLUSTERS))([0] * 4, 4) == [2, 1, 4, 3]


@pytest.mark.parametrize("blocks", [0, 1, 3000])
def test_a_grid_barrier_joins_any_number_of_blocks(blocks):
    body = "x.at(b) = b; sync.barrier : block; y.at(b) = x.at(M - 1 - b);"
    run = runner(source(body, launch="parallel b by M : block<cooperative>"))
    assert run([0] * blocks, blocks) == list(range(blocks))[::-1]


def test_a_block_may_spin_until_a_later_one_is_done():
    body = """
      if (b < M - 1) while (__atomic_add(y.at(b + 1), 0) == 0) {}
      __atomic_add(y.at(b), M - b);"""
    run = runner(source(body, launch="parallel b by M : block"))
    assert run([], 50) == list(range(50, 0, -1))


def test_an_event_of_the_host_counts_the_threads_of_all_blocks():
    body = """
      parallel t by 3 : thread {
        if (b > 0) { __atomic_add(y.at(1), 1); trigger e; }
        if (b == 0) { wait e; y.at(0) = y.at(1); }
      }"""
    run = runner(source(body, launch="parallel b by N : block", host="global event e;"))
    assert run([0] * 5, 2) == [12, 12]
