package sim

import "github.com/zabotage/zabotage/store/disk"

// countingFS keeps count of the files that are open.
type countingFS struct {
	disk.FS
	open *int
}

func (f countingFS) Open(name string) (disk.File, error)   { return f.count(f.FS.Open(name)) }
func (f countingFS) Create(name string) (disk.File, error) { return f.count(f.FS.Create(name)) }

func (f countingFS) count(file disk.File, err error) (disk.File, error) {
	if err != nil {
		return nil, err
	}
	*f.open++
	return countedFile{file, f.open}, nil
}

type countedFile struct {
	disk.File
	open *int
}

func (f countedFile) Close() error {
	*f.open--
	return f.File.Close()
}
