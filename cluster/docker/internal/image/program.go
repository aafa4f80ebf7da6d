package image

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path"
	"regexp"
	"runtime"
	"strings"
)

var machines = map[elf.Machine]string{
	elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_RISCV: "riscv64", elf.EM_S390: "s390x", elf.EM_PPC64: "ppc64le",
}

// program is a Linux executable, and the shared libraries that it needs from this machine.
type program struct {
	executable source
	// loader is empty for a static executable.
	loader    string
	libraries []string
}

// readProgram refuses an executable that could not run on the given processor.
func readProgram(ctx context.Context, file, arch string) (program, error) {
	binary, err := elf.Open(file)
	if err != nil {
		return program{}, fmt.Errorf("%s is not a Linux executable; build one with GOOS=linux GOARCH=%s CGO_ENABLED=0 (%w)", file, arch, err)
	}
	defer binary.Close()
	if machine, known := machines[binary.Machine]; known && machine != arch {
		return program{}, fmt.Errorf("%s is for %s, and the Docker engine runs on %s", file, machine, arch)
	}
	found := program{executable: source{file: file}}
	for _, segment := range binary.Progs {
		if segment.Type == elf.PT_INTERP {
			loader, err := io.ReadAll(segment.Open())
			if err != nil {
				return program{}, fmt.Errorf("%s: %w", file, err)
			}
			found.loader = string(bytes.TrimRight(loader, "\x00"))
		}
	}
	if found.loader == "" {
		return found, nil
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != arch {
		return program{}, fmt.Errorf("%s needs shared libraries that this machine lacks; build it with CGO_ENABLED=0", file)
	}
	found.libraries, err = librariesOf(ctx, found.loader, file)
	return found, err
}

var listedLibrary = regexp.MustCompile(`=> (/.*) \(0x`)

// librariesOf asks the loader, as ldd does.
func librariesOf(ctx context.Context, loader, file string, options ...string) ([]string, error) {
	listing, err := exec.CommandContext(ctx, loader, append(options, "--list", file)...).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("list the libraries of %s: %w: %s", file, err, strings.TrimSpace(string(listing)))
	}
	var libraries []string
	for _, match := range listedLibrary.FindAllSubmatch(listing, -1) {
		libraries = append(libraries, string(match[1]))
	}
	return libraries, nil
}

// install puts the program at a path in an image that has no libraries of its own.
func (p program) install(files tree, name string) (command []string) {
	files[name] = p.executable
	if p.loader != "" {
		files[p.loader] = source{file: p.loader}
	}
	for _, library := range p.libraries {
		files[library] = source{file: library}
	}
	return []string{name}
}

// installApart puts the program in an image that may have other versions of its libraries.
func (p program) installApart(files tree, name string) (command []string) {
	if p.loader == "" {
		return p.install(files, name)
	}
	dir := name + ".lib"
	loader := path.Join(dir, path.Base(p.loader))
	maps.Copy(files, tree{name: p.executable, loader: {file: p.loader}})
	for _, library := range p.libraries {
		files[path.Join(dir, path.Base(library))] = source{file: library}
	}
	return []string{loader, "--library-path", dir, name}
}
