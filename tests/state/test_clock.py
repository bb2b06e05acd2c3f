from coord.state.clock import SearchClock


def test_search_time_counts_overlaps_once_and_outages_never():
    clock = SearchClock()
    for span in (2, 6), (0, 4), (6.5, 8), (500, 503):
        clock.add(*span)
    assert (clock.seconds(), clock.seconds([(502, 510)])) == (11, 18)
