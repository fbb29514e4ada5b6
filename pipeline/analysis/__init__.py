"""From counts to tables: rebalancing, hours, comparisons and areas."""
