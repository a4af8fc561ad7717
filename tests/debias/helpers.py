def is_covered(interval, truth):
    return (interval.lower <= truth) & (truth <= interval.upper)
