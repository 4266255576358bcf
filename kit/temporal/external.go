package temporal

import (
	"fmt"

	"github.com/junban/junban"
)

var externalType = junban.TypeName(junban.External(nil))

func isExternal(t junban.Task) bool { return t != nil && junban.TypeName(t) == externalType }

// encodeExternal gives an External for each target of t. Only a local one can be
// built again from its name: any other holds a handle.
func encodeExternal(t junban.Task) ([]neededTask, error) {
	var paths []neededTask
	for _, target := range junban.Outputs(t.Output()) {
		switch target := target.(type) {
		case junban.LocalFileTarget:
			paths = append(paths, neededTask{External: localPath{Path: []byte(target.Path)}})
		case junban.LocalDirTarget:
			paths = append(paths, neededTask{External: localPath{Path: []byte(target.Path), IsDir: true}})
		default:
			return nil, fmt.Errorf("%w: a worker cannot send External(%s) to Need, as it is not a File or a Dir: list it in Requires, "+
				"or register a type that has it as its Output and fails in Run", junban.ErrInvalidTask, target)
		}
	}
	return paths, nil
}

func (p localPath) external() junban.Task {
	if p.IsDir {
		return junban.External(junban.LocalDirTarget{Path: string(p.Path)})
	}
	return junban.External(junban.LocalFileTarget{Path: string(p.Path)})
}
