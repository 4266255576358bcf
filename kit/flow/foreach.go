package flow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/junban/junban/kit/internal/echo"
)

// ForEach lists the variables that a job is fanned out over. In JSON it is an object, whose order is that of the names.
type ForEach []Axis

// Axis is one variable of a ForEach, with its values as they are written.
type Axis struct {
	Name string
	List []string // nil if it has Text
	Text string   // a value on each line
}

// MarshalJSON keeps the order, which a map would not.
func (each ForEach) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(each))
	for i, axis := range each {
		var values any = axis.List
		if axis.List == nil {
			values = axis.Text
		}
		members[i], _ = json.Marshal(map[string]any{axis.Name: values}) // it is only text
		members[i] = members[i][1 : len(members[i])-1]
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// UnmarshalJSON reads an object whose members are each text, or a list of text.
func (each *ForEach) UnmarshalJSON(data []byte) error {
	*each = nil
	in := json.NewDecoder(bytes.NewReader(data))
	if first, err := in.Token(); first == nil {
		return err
	} else if first != json.Delim('{') {
		return errors.New("for_each must be an object, with a list or text for each variable")
	}
	for in.More() {
		name, _ := in.Token() // the caller has checked that it is JSON
		var values json.RawMessage
		_ = in.Decode(&values)
		axis := Axis{Name: fmt.Sprint(name)}
		if json.Unmarshal(values, &axis.Text) != nil && json.Unmarshal(values, &axis.List) != nil {
			return fmt.Errorf("for_each %s must be text, or a list of text", echo.Clip(axis.Name))
		}
		*each = append(*each, axis)
	}
	return nil
}
