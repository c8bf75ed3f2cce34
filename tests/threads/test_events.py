"""Roles that wait for each other, and what happens when they never stop waiting."""

import pytest
from support.thread_sources import fiber_counts, runner, source

import cotile

STAGES = 3
TRIPS = (0, 1, STAGES - 1, STAGES, STAGES + 1, 20)
RINGS = {
    "current": ("empty[3] = ready", "", ".at(i)"),
    "earlier": ("empty[3]", "foreach s in 3 trigger empty[s];", "[i % 3]"),
}
LEVELS = {
    "groups": ("g by 3 : group-4, t by 128 : thread", "g == 0 && t == 0", "g > 0", [3]),
    "threads": ("t by 96 : thread", "t < 32", "t >= 32", [2]),
    "odd": ("t by 40 : thread", "t % 2 == 0", "t % 2 == 1", [40]),
    "sized": ("t by M + 3 : thread", "t < M", "t >= M", None),
}


@pytest.mark.parametrize("dialect", RINGS)
@pytest.mark.parametrize("levels", LEVELS)
def test_a_ring_delivers_everything_in_order(dialect, levels):
    declaration, priming, slot = RINGS[dialect]
    level, producer, consumer, fibers = LEVELS[levels]
    text = source(f"""
      shared event full[3];
      shared event {declaration};
      shared s32 [3] ring;
      parallel {level} {{
        inthreads.async ({consumer}) {{
          {priming}
          mutable int seen = 0;
          foreach i in N {{
            wait full{slot};
            seen = (seen * 3 + ring.at(i % 3)) % 1009;
            trigger empty{slot};
          }}
          y.at(0) = seen;
        }}
        inthreads.async ({producer}) foreach i in N {{
          wait empty{slot};
          dma.copy x.view(1).from(i) => ring.view(1).from(i % 3);
          trigger full{slot};
        }}
      }}""")
    run = runner(text)
    for trips in TRIPS:
        x = range(5, 5 + trips)
        assert run(x, 1) == [sum(n * 3**i for i, n in enumerate(x[::-1])) % 1009]
    assert fibers is None or fiber_counts(text) == fibers


def test_generations_survive_leaving_and_entering_a_level():
    run = runner(
        source("""
      shared event full, empty;
      shared s32 [1] box;
      foreach i in N {
        parallel g by 2 : group-4 {
          inthreads.async (g == 0) { wait full; y.at(i) = box.at(0); }
          inthreads.async (g == 1) { box.at(0) = x.at(i); trigger full; }
        }
      }""")
    )
    assert run([3, 1, 4, 1, 5], 5) == [3, 1, 4, 1, 5]


def test_a_counter_that_each_role_keeps_does_not_divide_its_team():
    text = source("""
      shared event full[2];
      shared event empty[2] = ready;
      shared s32 [2] ring;
      mutable int order = 0;
      parallel g by 2 : group-4, t by 128 : thread {
        inthreads.async (g == 0 && t == 0) foreach i in N {
          wait empty.at(order);
          ring.at(order % 2) = x.at(i);
          trigger full.at(order);
          order = order + 1;
        }
        inthreads.async (g == 1) foreach i in N {
          wait full.at(order);
          dma.copy ring.view(1).from(order % 2) => y.view(1).from(order);
          trigger empty.at(order);
          order = order + 1;
        }
      }""")
    assert runner(text)([3, 1, 4, 1, 5], 5) == [3, 1, 4, 1, 5]
    assert fiber_counts(text) == [2]


def test_groups_may_each_wait_for_the_next():
    run = runner(
        source("""
      shared event done[4];
      parallel g by 4 : group {
        if (g < 3) { wait done[g + 1]; y.at(g) = y.at(g + 1) + 1; }
        trigger done[g];
      }""")
    )
    assert run([], 4) == [3, 2, 1, 0]


def test_a_stated_count_completes_a_generation_early():
    run = runner(
        source("""
      shared event<32> first;
      shared event after_it;
      parallel g by 3 : group {
        inthreads.async (g == 0) { wait first; y.at(0) = y.at(1); trigger after_it; }
        inthreads.async (g == 1) { y.at(1) = 7; trigger first; }
        inthreads.async (g == 2) { wait after_it; y.at(2) = y.at(0); trigger first; }
      }""")
    )
    assert run([], 3) == [7, 7, 7]


def test_a_team_of_several_roles_meets_before_its_copy():
    run = runner(
        source("""
      shared event go;
      shared s32 [2] s;
      parallel g by 2 : group-4 {
        inthreads.async (g == 0) { wait go; s.at(0) = 1; }
        inthreads.async (g == 1) { trigger go; s.at(1) = 2; }
        dma.copy s => y.view(2).from(0);
      }""")
    )
    assert run([], 2) == [1, 2]


def test_a_thread_may_spin_on_memory():
    run = runner(
        source("""
      shared s32 [1] turn {3};
      parallel t by 4 : thread {
        while (__atomic_add(turn.at(0), 0) != t) {}
        y.at(0) = y.at(0) * 10 + t + 1;
        __atomic_add(turn.at(0), -1);
      }""")
    )
    assert run([], 1) == [4321]


def test_a_loop_that_takes_work_from_a_counter_is_no_spin():
    text = source("""
      parallel t by 4 : thread {
        mutable int job = __atomic_add(y.at(0), 1);
        while (job < N) { y.at(job + 1) = x.at(job); job = __atomic_add(y.at(0), 1); }
      }""")
    assert runner(text)([7, 8, 9], 4) == [7, 7, 8, 9]
    assert fiber_counts(text) == []


DEADLOCKS = {
    "cycle": (
        """
        shared event e0, e1; parallel t by 64 : thread {
          inthreads.async (t < 32) { if (N > 0) trigger e1; wait e0; trigger e1; }
          inthreads.async (t >= 32) { wait e1; trigger e0; } }
        trigger e0;""",
        "line 4 waits for event 'e0'; line 5 waits for event 'e1'",
    ),
    "barrier": (
        """
        shared event e; parallel g by 2 : group {
          inthreads.async (g == 0) { sync.shared; trigger e; }
          inthreads.async (g == 1) wait e; }""",
        "line 4 waits at a block barrier; line 5 waits for event 'e'",
    ),
    "alone": (
        """
        shared event e; trigger e; wait e;
        wait e;""",
        "line 4 waits for event 'e'",
    ),
    "spin": (
        """
        shared s32 [1] flag {0}; parallel t by 2 : thread {
          if (t == 0) while (flag.at(0) == 0) {}
          if (t == N + 5) flag.at(0) = 1; }""",
        "line 4 loops until another thread changes something",
    ),
}


@pytest.mark.filterwarnings("ignore::cotile.KernelWarning")
@pytest.mark.parametrize("kind", DEADLOCKS)
def test_a_deadlock_names_every_wait(kind):
    body, waits = DEADLOCKS[kind]
    run = runner(source(body, launch="parallel b by 5 : block"))
    for _ in range(2):
        with pytest.raises(
            cotile.LaunchError, match=f"no thread can go on, as {waits}"
        ):
            run([], 1)


def test_a_failure_in_one_role_ends_the_others_and_the_next_launch_works():
    run = runner(
        source("""
      shared event e;
      parallel g by 2 : group {
        inthreads.async (g == 0) { wait e; y.at(0) = 1; }
        inthreads.async (g == 1) { assert(x.at(0) > 0, "not positive"); trigger e; }
      }""")
    )
    with pytest.raises(cotile.LaunchError, match=r"(?s):6:.*not positive"):
        run([0], 1)
    assert run([1], 1) == [1]


def test_a_slot_outside_the_array_fails_the_launch():
    run = runner(source("shared event e[2]; trigger e[x.at(0)]; y.at(0) = 1;"))
    assert run([1], 1) == [1]
    with pytest.raises(cotile.LaunchError, match="index 2 is outside"):
        run([2], 1)


def test_fibers_share_a_buffer_whose_size_they_read_from_memory():
    run = runner(
        source("""
      shared event e;
      parallel g by 2 : group {
        f = dma.copy x.view(x.at(0)).from(0) => shared;
        inthreads.async (g == 0) { wait e; y.at(0) = f.data.at(1) + f.data.at(2); }
        inthreads.async (g == 1) { f.data.at(1) = 40; trigger e; }
      }""")
    )
    assert run([3, 1, 2], 1) == [42]
    with pytest.raises(cotile.LaunchError, match="at most 232448 bytes"):
        run([60_000, 1, 2], 1)
