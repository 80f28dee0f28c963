// holdings.h: from ledgers to the report: who holds what, and whether that is a finding.
#pragma once

#include "probe/proxy/relay.h"
#include "process/holders.h"
#include "report/report.h"

// Finds the local process at the client's end, among `likely` first. It reads /proc.
void sd_find_client(sd_proxy_relay *relay, const sd_pids *likely, sd_holder_cache *cache);

// "pid 12 (python) waited at the tracker, on connection 3". The caller frees it.
char *sd_describe_waiter(const sd_proxy_relay *waiter);

// The client of `holder` has sat on its session for `idle_s` while its `waiter` waited.
// Returns the finding if it is a new one, and else NULL.
const sd_finding *sd_report_idle_holder(sd_report *report, sd_proxy_relay *holder, double idle_s);
// Enters what a session held when it ended, or when the proxy stopped. Returns as above.
const sd_finding *sd_report_session_end(sd_report *report, sd_proxy_relay *relay);

// Makes the report's "ledger" and "sessions" details empty lists.
void sd_holdings_begin(sd_report *report);
// Adds the table of the ledger, unless that is empty.
void sd_holdings_tabulate(sd_report *report);
