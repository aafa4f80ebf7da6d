package image

import (
	"bufio"
	"context"
	"io"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
)

const (
	classArchive = "/opt/classes.jsa"
	// trainingTime is how long the server gets to serve, and then to write its archive.
	trainingTime = time.Minute
	trainingDir  = "/tmp/training"
	// trainingConfig makes an ensemble of one, which loads nearly all that a member of a larger one does.
	trainingConfig = "tickTime=200\ninitLimit=10\nsyncLimit=5\nstandaloneEnabled=false\nadmin.enableServer=false\n" +
		"dataDir=" + trainingDir + "\nserver.1=127.0.0.1:2888:3888;2181\n"
)

// withClassArchive adds the classes that one start of the server loads, ready parsed. Java before 13 makes no such archive, and does without.
func (b *Builder) withClassArchive(ctx context.Context, base string, apache Apache) (string, error) {
	files := tree{trainingDir + "/myid": {content: []byte("1\n")}, trainingDir + "/zoo.cfg": {content: []byte(trainingConfig)}}
	command := append(apache.command(jarDir, "-XX:ArchiveClassesAtExit="+classArchive), trainingDir+"/zoo.cfg")
	digest, err := files.digest(append(command, base)...)
	if err != nil {
		return "", err
	}
	return b.cached(ctx, "apache-classes", digest, func(name string, labels []string) error {
		return b.commit(ctx, name, base, command, labels, func(id string) error {
			if err := b.copyInto(ctx, id, files); err != nil {
				return err
			}
			return b.train(ctx, id)
		})
	})
}

// train runs the server until it serves. One that never does will say why in the run.
func (b *Builder) train(ctx context.Context, id string) error {
	output, err := b.Engine.ContainerAttach(ctx, id, container.AttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return err
	}
	defer output.Close()
	if err := b.Engine.ContainerStart(ctx, id, container.StartOptions{}); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, trainingTime)
	defer cancel()
	defer context.AfterFunc(waiting, output.Close)()
	for lines := bufio.NewScanner(output.Reader); lines.Scan() && !strings.Contains(lines.Text(), "checkIntervalMs="); {
		continue // the reaper's settings are among the last things that a new leader logs
	}
	go func() { _, _ = io.Copy(io.Discard, output.Reader) }()
	return b.Engine.ContainerStop(ctx, id, container.StopOptions{Timeout: new(int(trainingTime.Seconds()))})
}
