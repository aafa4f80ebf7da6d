package image

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Where Debian and its derivatives put ZooKeeper, and a logger that it can use.
const (
	installedJar    = "/usr/share/java/zookeeper.jar"
	installedLogger = "/usr/share/java/slf4j-simple.jar"
)

const (
	javaDir = "/opt/java"
	jarDir  = "/opt/zookeeper/lib"
	// javaModules are those that ZooKeeper and its loggers use.
	javaModules = "java.base,java.desktop,java.logging,java.management,java.naming,java.security.jgss,java.security.sasl,java.sql,java.xml,jdk.management,jdk.unsupported"
)

// Loggers' settings, for whichever a release has. Each logs INFO to the console.
const (
	logbackSettings = `<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>[%thread] %level %logger{0} - %msg%n</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="console"/></root>
</configuration>
`
	log4jSettings = `log4j.rootLogger=INFO, console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=[%t] %p %c{1} - %m%n
`
	simpleSettings = "org.slf4j.simpleLogger.showShortLogName=true\n"
)

// command favours a quick start and little memory, as servers here live for seconds.
// A class archive holds only for one order of the jars, and for no directory before them.
func (a Apache) command(dir string, options ...string) []string {
	var classPath []string
	for _, jar := range a.Jars {
		classPath = append(classPath, path.Join(dir, filepath.Base(jar)))
	}
	return slices.Concat([]string{javaDir + "/bin/java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:CompileThresholdScaling=10", "-XX:-UsePerfData", "-Xms32m"}, options,
		[]string{"-Dzookeeper.jmx.log4j.disable=true", "-cp", strings.Join(append(classPath, dir), ":"), "org.apache.zookeeper.server.quorum.QuorumPeerMain"})
}

// Apache is a ZooKeeper on this machine, and a Java to run it.
type Apache struct {
	Jars     []string
	JavaHome string
}

// FindApache looks in an unpacked release or, without one, for an installed ZooKeeper.
func FindApache(release string) (found Apache, err error) {
	if release == "" {
		found.Jars, err = installedJars()
	} else {
		found.Jars, err = releaseJars(release)
	}
	if err != nil {
		return found, err
	}
	java := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		java = filepath.Join(home, "bin", "java")
	}
	if java, err = exec.LookPath(java); err == nil {
		java, err = filepath.EvalSymlinks(java)
	}
	if err != nil {
		return found, fmt.Errorf("ZooKeeper needs Java: install it (Debian: default-jre-headless), or set JAVA_HOME (%w)", err)
	}
	found.JavaHome = filepath.Dir(filepath.Dir(java))
	return found, nil
}

// ErrNoRelease is wrapped by the error for a directory that holds no ZooKeeper.
var ErrNoRelease = errors.New("is not an unpacked binary release of ZooKeeper")

func releaseJars(release string) ([]string, error) {
	names, _ := fs.Glob(os.DirFS(release), "lib/*.jar")
	if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "lib/zookeeper") }) {
		return nil, fmt.Errorf("%s %w: it has no lib/zookeeper*.jar (the archive's name should end in -bin.tar.gz)", release, ErrNoRelease)
	}
	for i, name := range names {
		names[i] = filepath.Join(release, name)
	}
	return names, nil
}

var (
	manifestFold      = regexp.MustCompile(`\r?\n `)
	manifestClassPath = regexp.MustCompile(`(?m)^Class-Path:(.*)$`)
)

// installedJars follows the installed jar's class path, some of which is optional.
func installedJars() ([]string, error) {
	jar, err := zip.OpenReader(installedJar)
	if err != nil {
		return nil, fmt.Errorf("ZooKeeper is not installed here: install it (Debian: zookeeper), or use apache:DIR or image:NAME (%w)", err)
	}
	defer jar.Close()
	file, err := jar.Open("META-INF/MANIFEST.MF")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", installedJar, err)
	}
	manifest, err := io.ReadAll(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", installedJar, err)
	}
	jars := []string{installedJar, installedLogger}
	if match := manifestClassPath.FindSubmatch(manifestFold.ReplaceAll(manifest, nil)); match != nil {
		jars = append(jars, strings.Fields(string(match[1]))...)
	}
	return slices.DeleteFunc(jars, func(jar string) bool {
		_, err := os.Stat(jar)
		return err != nil
	}), nil
}

func (a Apache) install(files tree, dir string) {
	for name, text := range map[string]string{"logback.xml": logbackSettings, "log4j.properties": log4jSettings, "simplelogger.properties": simpleSettings} {
		files[path.Join(dir, name)] = source{content: []byte(text)}
	}
	for _, jar := range a.Jars {
		files[path.Join(dir, filepath.Base(jar))] = source{file: jar}
	}
}

// apacheBase returns an image of Java and ZooKeeper, which outlasts many builds of the harness.
func (b *Builder) apacheBase(ctx context.Context, apache Apache) (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("this machine's Java cannot run in a Linux container; use image:NAME")
	}
	files := tree{
		"/tmp": {dirMode: 0o1777},
		// These two identify the Java, which is too large to read on every run.
		javaDir + "/release":  {file: filepath.Join(apache.JavaHome, "release")},
		javaDir + "/bin/java": {file: filepath.Join(apache.JavaHome, "bin", "java")},
	}
	apache.install(files, jarDir)
	digest, err := files.digest(javaModules, "shared classes")
	if err != nil {
		return "", err
	}
	return b.cached(ctx, "apache-base", digest, func(name string, labels []string) error {
		scratch, err := os.MkdirTemp("", "zabotage-java-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		if err := addJava(ctx, files, trimmedJava(ctx, apache.JavaHome, scratch), b.Engine.Arch); err != nil {
			return err
		}
		return b.importTree(ctx, name, files, labels)
	})
}

// trimmedJava returns a runtime of the needed modules, or the whole of one that has no jlink to make it.
func trimmedJava(ctx context.Context, home, scratch string) string {
	trimmed := filepath.Join(scratch, "java")
	jlink := exec.CommandContext(ctx, filepath.Join(home, "bin", "jlink"),
		"--add-modules", javaModules, "--no-header-files", "--no-man-pages", "--output", trimmed)
	if jlink.Run() != nil {
		return home
	}
	// A class archive makes each start quicker, and Java does without.
	_ = exec.CommandContext(ctx, filepath.Join(trimmed, "bin", "java"), "-XX:+UseSerialGC", "-Xshare:dump").Run()
	return trimmed
}

// addJava adds a Java runtime and the system's libraries that it loads.
func addJava(ctx context.Context, files tree, home, arch string) error {
	for _, dir := range []string{"conf", "lib"} {
		if err := files.addDirectory(path.Join(javaDir, dir), filepath.Join(home, dir)); err != nil {
			return fmt.Errorf("copy Java, which must be version 11 or later: %w", err)
		}
	}
	java, err := readProgram(ctx, filepath.Join(home, "bin", "java"), arch)
	if err != nil {
		return err
	}
	own := filepath.Join(home, "lib")
	for _, name := range []string{"server/libjvm.so", "libjava.so", "libnet.so", "libnio.so", "libzip.so", "libjimage.so"} {
		libraries, err := librariesOf(ctx, java.loader, filepath.Join(own, name), "--library-path", own+":"+own+"/server")
		if err != nil {
			return err
		}
		java.libraries = append(java.libraries, libraries...)
	}
	java.libraries = slices.DeleteFunc(java.libraries, func(library string) bool { return strings.HasPrefix(library, home) })
	java.install(files, javaDir+"/bin/java")
	return nil
}
