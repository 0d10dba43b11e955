from tocsin.domain.window import Window


def sizes(seconds_for, rounds=12, window=None, healthy=True):
    """The window's size after each round of sends, whose times depend on how many there are at once."""
    window, seen = window or Window(), []
    for _ in range(rounds):
        count = window.room
        assert all(window.take() for _ in range(count))
        for _ in range(count):
            window.judge(seconds_for(count), healthy=healthy)
        window.busy = 0
        seen.append(window.room)
    return seen


def test_it_widens_for_a_receiver_that_is_slow_but_has_room():
    assert sizes(lambda _: 3, rounds=4) == [16, 32, 64, 128]


def test_it_stops_widening_for_a_receiver_that_only_queues():
    assert max(sizes(lambda at_once: at_once * 0.1)) == 16


def test_it_narrows_when_answers_fail():
    sizes(lambda _: 0.05, 4, window := Window())
    assert sizes(lambda _: 0.05, 5, window, healthy=False) == [64, 32, 16, 8, 8]


def test_it_widens_again_for_a_receiver_that_has_become_slower_for_good():
    sizes(lambda _: 0.01, 2, window := Window())
    assert sizes(lambda _: 2, 5, window) == [16, 8, 8, 16, 32]


def test_it_does_not_widen_while_a_send_is_stuck_or_while_it_is_half_empty():
    stuck, idle = Window(), Window()
    stuck.take()
    for window in (stuck, idle):
        for _ in range(1000):
            if window.take():
                window.judge(0.001, healthy=True)
            window.busy -= 1
    assert (stuck.room, idle.room) == (7, 8)
