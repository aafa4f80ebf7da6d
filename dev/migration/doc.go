// Package migration tests zabd import against Debian's Apache ZooKeeper.
package migration
