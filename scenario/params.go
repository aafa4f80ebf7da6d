package scenario

import (
	"fmt"
	"reflect"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/zabotage/zabotage/workloads"
)

// defaultParams is nil for a kind of workload that takes none.
func defaultParams(name string) any {
	for _, kind := range workloads.Kinds() {
		if kind.Name == name {
			return kind.Params
		}
	}
	return nil
}

// decodeWorkload reads params last, since the kind gives them their type.
func (d *decoder) decodeWorkload(n *yaml.Node, w *Workload, path []string) {
	d.decodeStruct(n, reflect.ValueOf(w).Elem(), path)
	if given, ok := w.Params.(*yaml.Node); ok && defaultParams(w.Kind) != nil {
		defaults := reflect.ValueOf(defaultParams(w.Kind))
		params := reflect.New(defaults.Type()).Elem()
		params.Set(defaults)
		d.decode(given, params, append(slices.Clip(path), "params"))
		w.Params = params.Interface()
	}
}

func (w Workload) checkParams() error {
	switch defaults := defaultParams(w.Kind); {
	case w.Params == nil:
	case defaults == nil:
		return fmt.Errorf("the workload %s takes no params", w.Kind)
	case reflect.TypeOf(w.Params) != reflect.TypeOf(defaults):
		return fmt.Errorf("the params of %s must be a %T, not a %T", w.Kind, defaults, w.Params)
	}
	if params, ok := w.Params.(interface{ Validate() error }); ok {
		return params.Validate()
	}
	return nil
}
