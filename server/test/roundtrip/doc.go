// Package roundtrip checks that accepted events are read back intact. Seeded random
// events go through a real server and Postgres, and each way of reading them is
// compared with a reference model that shares no code with the recorder or the fold.
package roundtrip
