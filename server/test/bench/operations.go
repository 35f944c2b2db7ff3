package main

// Squadwatch and the peer receive these three operations unchanged.
const (
	openRunOperation = `mutation OpenRun($title: String!) { openRun(input: { title: $title }) { id } }`
	appendOperation  = `mutation Append($runId: ID!, $events: [EventInput!]!) { appendEvents(runId: $runId, events: $events) { lastSeq } }`
	watchOperation   = `subscription Watch($runId: ID, $role: String, $after: String) { processItems(runId: $runId, role: $role, after: $after) { ` +
		`cursor changes { delta replace item { key role category status } } } }`
)

const (
	startRunOperation = `mutation StartRun($task: String!, $squad: String) { startRun(input: { task: $task, squad: $squad }) { id } }`
	runOperation      = `query Run($runId: ID!) { run(id: $runId) { path status error lastSeq summary { members toolCalls } } }`
	historyOperation  = `query History($first: Int, $after: String, $status: RunStatus) { runs(first: $first, after: $after, status: $status) { ` +
		`nodes { id title status createdAt summary { members toolCalls thoughts } } pageInfo { hasNextPage endCursor } } }`
	itemsOperation = `query Items($runId: ID!, $role: String, $first: Int, $after: String) { run(id: $runId) { items(role: $role, first: $first, after: $after) { ` +
		`nodes { key role stepId category status title text tool { name status input output durationMs } } pageInfo { hasNextPage endCursor } } } }`
	searchOperation = `query Search($text: String!) { runs(first: 20, search: $text) { nodes { id } } }`
	// The squad page asks for 30 items of each member.
	scrubOperation = `query Scrub($runId: ID!, $atSeq: Int) { run(id: $runId) { snapshot(window: { atSeq: $atSeq, last: 30 }) } }`
)
