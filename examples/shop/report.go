package main

import "time"

// cachedRevenue has the bug that there is to find: one tenant's key is not spelt as its requests spell it.
var cachedRevenue = map[string]int{"acme": 125000, "Globex": 98000, "initech": 4200}

//go:noinline
func revenue(tenant string) int {
	if cents, found := cachedRevenue[tenant]; found {
		return cents
	}
	return scanLedger(tenant)
}

// scanLedger stands in for a slow database query.
//
//go:noinline
func scanLedger(tenant string) int {
	time.Sleep(80 * time.Millisecond)
	return 1000 * len(tenant)
}
