package clock

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// stub replaces the clock functions of an x86-64 process's vDSO. It makes the
// real system call, and adjusts the answer by the terms that follow the code.
var stub = [termsOffset]byte{
	// clock_gettime(clock in edi, timespec at rsi)
	0xb8, 0xe4, 0x00, 0x00, 0x00, //             mov  eax, SYS_clock_gettime
	0x0f, 0x05, //                               syscall
	0x85, 0xc0, //                               test eax, eax
	0x75, 0x49, //                               jnz  done
	0x83, 0xff, 0x01, //                         cmp  edi, CLOCK_MONOTONIC
	0x77, 0x44, //                               ja   done
	0x4c, 0x8d, 0x05, 0x69, 0x00, 0x00, 0x00, // lea  r8, [terms]
	0xc1, 0xe7, 0x05, //                         shl  edi, 5
	0x49, 0x01, 0xf8, //                         add  r8, rdi             ; this clock's terms
	0x4c, 0x69, 0x0e, 0x00, 0xca, 0x9a, 0x3b, // imul r9, [rsi], 1e9
	0x4c, 0x03, 0x4e, 0x08, //                   add  r9, [rsi+8]         ; the truth in nanoseconds
	0x4c, 0x89, 0xc8, //                         mov  rax, r9
	0x49, 0x2b, 0x00, //                         sub  rax, [r8+Since]
	0x49, 0xf7, 0x68, 0x10, //                   imul qword [r8+DriftPPM]
	0xb9, 0x40, 0x42, 0x0f, 0x00, //             mov  ecx, 1e6
	0x48, 0xf7, 0xf9, //                         idiv rcx                 ; the drift
	0x4c, 0x01, 0xc8, //                         add  rax, r9
	0x49, 0x03, 0x40, 0x08, //                   add  rax, [r8+Shift]
	0x31, 0xd2, //                               xor  edx, edx
	0xb9, 0x00, 0xca, 0x9a, 0x3b, //             mov  ecx, 1e9
	0x48, 0xf7, 0xf1, //                         div  rcx
	0x48, 0x89, 0x06, //                         mov  [rsi], rax
	0x48, 0x89, 0x56, 0x08, //                   mov  [rsi+8], rdx
	0x31, 0xc0, //                               xor  eax, eax
	0xc3, //                               done: ret
	// gettimeofday(timeval at rdi)
	0x48, 0x85, 0xff, //             test rdi, rdi
	0x74, 0x1c, //                   jz   done
	0x48, 0x89, 0xfe, //             mov  rsi, rdi
	0x31, 0xff, //                   xor  edi, edi        ; CLOCK_REALTIME
	0xe8, 0x9c, 0xff, 0xff, 0xff, // call clock_gettime
	0x48, 0x8b, 0x46, 0x08, //       mov  rax, [rsi+8]
	0x31, 0xd2, //                   xor  edx, edx
	0xb9, 0xe8, 0x03, 0x00, 0x00, // mov  ecx, 1000
	0x48, 0xf7, 0xf1, //             div  rcx
	0x48, 0x89, 0x46, 0x08, //       mov  [rsi+8], rax
	0x31, 0xc0, //             done: xor  eax, eax
	0xc3, //                         ret
}

// stubEntries are where the stub's functions start.
var stubEntries = map[string]int64{"__vdso_clock_gettime": 0, "__vdso_gettimeofday": 0x55}

const (
	termsOffset = 128
	patchSize   = termsOffset + 64
)

// terms are what the stub does to CLOCK_REALTIME and to CLOCK_MONOTONIC.
type terms struct{ Wall, Monotonic term }

type term struct {
	Since, Shift time.Duration
	DriftPPM     int64
	_            int64
}

// vdso is one process's, opened through its memory.
type vdso struct {
	process    procfs.Proc
	memory     *os.File
	start, end int64
}

func openVDSO(process procfs.Proc) (*vdso, error) {
	// The memory comes first. If the process then runs another program, writes to it do nothing.
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", process.PID), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	v := &vdso{process: process, memory: memory}
	mappings, _ := process.ProcMaps()
	for _, mapping := range mappings {
		if mapping.Pathname == "[vdso]" {
			v.start, v.end = int64(mapping.StartAddr), int64(mapping.EndAddr)
			return v, nil
		}
	}
	memory.Close()
	return nil, errors.New("the process has no vDSO")
}

func (v *vdso) close() { v.memory.Close() }

// installed returns the terms in force, if the stub is there.
func (v *vdso) installed() (t terms, ok bool) {
	patch := make([]byte, patchSize)
	if _, err := v.memory.ReadAt(patch, v.end-patchSize); err != nil || !bytes.HasPrefix(patch, stub[:]) {
		return t, false
	}
	_, err := binary.Decode(patch[termsOffset:], binary.LittleEndian, &t)
	return t, err == nil
}

// inUse reports whether a thread of the stopped process is in the middle of reading a clock.
func (v *vdso) inUse() bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/syscall", v.process.PID))
	for _, thread := range threads {
		text, _ := os.ReadFile(thread)
		fields := strings.Fields(string(text))
		if len(fields) == 0 {
			return true
		}
		counter, err := strconv.ParseInt(fields[len(fields)-1], 0, 64)
		if err != nil || v.start <= counter && counter < v.end {
			return true
		}
	}
	return false
}

// install puts the stub in the vDSO's spare tail, and has the real functions jump to it.
func (v *vdso) install(t terms) error {
	image := make([]byte, v.end-v.start)
	if _, err := v.memory.ReadAt(image, v.start); err != nil {
		return err
	}
	library, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return fmt.Errorf("read the vDSO: %w", err)
	}
	symbols, err := library.DynamicSymbols()
	if err != nil {
		return fmt.Errorf("read the vDSO: %w", err)
	}
	tail := int64(len(image) - patchSize)
	if _, ours := v.installed(); !ours && len(bytes.TrimRight(image, "\x00")) > int(tail)-elfHeaderSize {
		return errors.New("this kernel's vDSO has no spare room")
	}
	patch, _ := binary.Append(bytes.Clone(stub[:]), binary.LittleEndian, t)
	if _, err := v.memory.WriteAt(patch, v.start+tail); err != nil {
		return err
	}
	for _, symbol := range symbols {
		if entry, ok := stubEntries[symbol.Name]; ok {
			const jump, jumpLength = 0xe9, 5
			distance := tail + entry - int64(symbol.Value) - jumpLength
			if _, err := v.memory.WriteAt(binary.LittleEndian.AppendUint32([]byte{jump}, uint32(distance)), v.start+int64(symbol.Value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// elfHeaderSize is that of a section header. The vDSO ends with one, whose last fields may be zero.
const elfHeaderSize = 64
