"""How often planted changes are flagged on real March 2024 weekday mornings, and false alarms."""

import pandas as pd

from benchmarks import inputs
from tests.analysis.march import (
    comparer,
    flags,
    marked_as_different,
    read_rides,
    thinned,
    with_outage,
    with_surge,
)

DAYS = [f"2024-03-{day:02}" for day in (8, 11, 18, 19, 20, 21, 22)]
SIZES = {"3–6": (3, 6), "6–12": (6, 12), "12–25": (12, 25), "25–50": (25, 50), "50+": (50, 999)}


def main():
    rides = read_rides(inputs.SHARED / "data")
    untouched, trials, shares, new = comparer(rides), [], [], 0
    for day in DAYS:
        before = untouched(day)
        stations = before.table
        shares.append(len(before.flagged) / len(stations))
        new += len(flags(comparer(thinned(rides, day))(day)).keys() - flags(before).keys())
        for size, limits in SIZES.items():
            usual = stations[(stations.kind == "") & stations.expected.between(*limits)]
            names = usual.sample(6, random_state=len(shares)).name.tolist()
            planted = with_surge(with_outage(rides, day, names[:3]), day, names[3:])
            found = flags(comparer(planted)(day))
            trials += [(size, n < 3, name in found) for n, name in enumerate(names)]
    rates = pd.DataFrame(trials).groupby([0, 1])[2].mean()
    print("\n### Flags\n\n| Returns expected |", " | ".join(SIZES), "|\n|" + "---|" * 6)
    for label, is_outage in (("Outages flagged", True), ("Tripled returns flagged", False)):
        print(f"| {label} |", *(f"{rates[size, is_outage]:.0%} |" for size in SIZES))
    print(f"\nUntouched days flag {min(shares):.2%} to {max(shares):.2%} of stations.")
    print(f"New flags after halving the rides, over all {len(DAYS)} days: {new}.")
    real = [marked_as_different(rides, day) for day in DAYS]
    shuffled = [marked_as_different(rides, day, seed) for day in DAYS for seed in range(3)]
    print(f"Casual riders stand out on {min(real):.1%} to {max(real):.1%} of the map.")
    print(f"With labels shuffled, {len(shuffled)} times, at most {max(shuffled):.2%} is marked.")
