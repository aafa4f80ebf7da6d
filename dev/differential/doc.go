// Package differential holds the test that sends the same seeded requests to
// zabd and to Apache ZooKeeper, and compares all that comes back.
// docs/compatibility.md lists the differences that it allows for.
package differential
