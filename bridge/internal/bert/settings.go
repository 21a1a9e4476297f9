package bert

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	configFile    = "config.json"
	modulesFile   = "modules.json"
	poolingFile   = "1_Pooling/config.json"
	sentenceFile  = "sentence_bert_config.json"
	tokenizerFile = "tokenizer.json"

	// maxDimension keeps a product of two sizes far from overflow.
	maxDimension = 1 << 20
	// maxTokens bounds the work on one text, which grows with the square of its length.
	maxTokens = 512
)

// settings say what shape a model has. The exported fields are those of its config.json.
type settings struct {
	Family       string  `json:"model_type"`
	Activation   string  `json:"hidden_act"`
	PositionKind string  `json:"position_embedding_type"`
	Vocabulary   int     `json:"vocab_size"`
	Positions    int     `json:"max_position_embeddings"`
	Segments     int     `json:"type_vocab_size"`
	Width        int     `json:"hidden_size"`
	InnerWidth   int     `json:"intermediate_size"`
	Layers       int     `json:"num_hidden_layers"`
	Heads        int     `json:"num_attention_heads"`
	Epsilon      float64 `json:"layer_norm_eps"`

	maxTokens int
	// poolsFirst says that a text's vector is that of its first token, and not the mean of all.
	poolsFirst bool
}

func readJSON(folder, name string, value any) error {
	text, err := os.ReadFile(filepath.Join(folder, name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// CheckSettings returns why a model is of a kind that cannot run, or nil.
func CheckSettings(folder string) error {
	_, err := readSettings(folder)
	return err
}

func readSettings(folder string) (settings, error) {
	s := settings{PositionKind: "absolute"}
	if err := readJSON(folder, configFile, &s); err != nil {
		return s, err
	}
	if err := s.check(); err != nil {
		return s, err
	}
	if err := checkModules(folder); err != nil {
		return s, err
	}

	var sentence struct {
		MaxTokens int `json:"max_seq_length"`
	}
	if err := readJSON(folder, sentenceFile, &sentence); err != nil {
		return s, err
	}
	s.maxTokens = min(sentence.MaxTokens, s.Positions, maxTokens)
	if s.maxTokens <= 2 {
		return s, fmt.Errorf("%s: max_seq_length leaves no room for a text", sentenceFile)
	}

	var err error
	s.poolsFirst, err = poolsFirst(folder)
	return s, err
}

func (s settings) check() error {
	if s.Family != "bert" || s.Activation != "gelu" || s.PositionKind != "absolute" {
		return fmt.Errorf("only a bert model with gelu and absolute positions can run in the host, "+
			"and this is %.40q with %.40q and %.40q; serve it from an endpoint", s.Family, s.Activation, s.PositionKind)
	}
	for _, size := range []int{s.Vocabulary, s.Positions, s.Segments, s.Width, s.InnerWidth, s.Layers, s.Heads} {
		if size < 1 || size > maxDimension {
			return fmt.Errorf("%s: a size is missing or out of range", configFile)
		}
	}
	if s.Width%s.Heads != 0 {
		return fmt.Errorf("%s: num_attention_heads does not divide hidden_size", configFile)
	}
	return nil
}

// checkModules refuses a model that does more to a vector than to pool it and scale it.
func checkModules(folder string) error {
	var modules []struct{ Type string }
	if err := readJSON(folder, modulesFile, &modules); err != nil {
		return err
	}
	for _, module := range modules {
		switch kind := module.Type[strings.LastIndex(module.Type, ".")+1:]; kind {
		case "Transformer", "Pooling", "Normalize":
		default:
			return fmt.Errorf("%s: the module %.40q cannot run in the host", modulesFile, kind)
		}
	}
	return nil
}

func poolsFirst(folder string) (bool, error) {
	var pooling map[string]any
	if err := readJSON(folder, poolingFile, &pooling); err != nil {
		return false, err
	}
	var modes []string
	for key, value := range pooling {
		if mode, isFlag := strings.CutPrefix(key, "pooling_mode_"); isFlag && value == true {
			modes = append(modes, mode)
		} else if key == "pooling_mode" {
			modes = append(modes, fmt.Sprint(value))
		}
	}
	switch strings.Join(modes, " ") {
	case "cls", "cls_token":
		return true, nil
	case "mean", "mean_tokens":
		return false, nil
	}
	return false, fmt.Errorf("%s: only pooling by the mean or by the first token can run in the host", poolingFile)
}
