package redact_test

import (
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"squadwatch/server/platform/redact"
)

const (
	hexDigits = "0123456789abcdef"
	base62    = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	base64URL = base62 + "-_"
)

// tokenKinds describes how providers generate their tokens.
var tokenKinds = []struct {
	prefix, alphabet string
	length           int
}{
	{"hf_", base62[10:], 34}, {"npm_", base62, 36}, {"pypi-AgEIcHlwaS5vcmc", base64URL, 70}, {"gsk_", base62, 52}, {"xai-", base62, 80},
	{"pplx-", base62, 48}, {"tvly-dev-", base62, 32}, {"r8_", base62, 37}, {"dckr_pat_", base64URL, 27}, {"SG.", base64URL, 66},
	{"hvs.", base64URL, 24}, {"abc8Q~", base64URL, 34}, {"ABSK", base62, 120}, {"sbp_", hexDigits, 40}, {"sb_secret_", base64URL, 31},
	{"123456789:AA", base64URL, 33}, {"AGE-SECRET-KEY-1", base62[:36], 58}, {"dop_v1_", hexDigits, 64}, {"dapi", hexDigits, 32},
	{"ghp_", base62, 36}, {"glpat-", base64URL, 20}, {"sk-ant-api03-", base64URL, 93}, {"sk-", base62, 48}, {"AIza", base64URL, 35},
	{"PASSWORD=", base62, 12}, {"token: ", hexDigits, 32}, {"token: ", base62, 32}, {"x-api-key: ", base62, 24}, {"Bearer ", base64URL, 40},
}

func TestRecallOnGeneratedTokens(t *testing.T) {
	const sampleCount = 1000
	random, redactor, totalMisses := rand.New(rand.NewPCG(1, 6)), redact.New(), 0
	for _, kind := range tokenKinds {
		missCount := 0
		for range sampleCount {
			body := make([]byte, kind.length)
			for i := range body {
				body[i] = kind.alphabet[random.IntN(len(kind.alphabet))]
			}
			if strings.Contains(redactor.RedactText("use "+kind.prefix+string(body)+" here"), string(body[len(body)-8:])) {
				missCount++
			}
		}
		if totalMisses += missCount; missCount > 2 {
			t.Errorf("%d of %d tokens with prefix %q were not masked", missCount, sampleCount, kind.prefix)
		}
	}
	t.Logf("%d of %d tokens were not masked", totalMisses, sampleCount*len(tokenKinds))
}

var corpusPattern = flag.String("corpus", "", "`DIRECTORY/*.EXTENSION` of files without secrets, searched recursively, for BenchmarkFalsePositives")

// BenchmarkFalsePositives reports the masks for each megabyte of -corpus. With -v it logs each.
func BenchmarkFalsePositives(b *testing.B) {
	if *corpusPattern == "" {
		b.Skip("it needs -corpus")
	}
	var texts []string
	byteCount, maskCount, redactor := 0, 0, redact.New()
	err := filepath.WalkDir(filepath.Dir(*corpusPattern), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || filepath.Ext(path) != filepath.Ext(*corpusPattern) || strings.HasSuffix(path, "_test.go") {
			return err
		}
		data, err := os.ReadFile(path)
		texts, byteCount = append(texts, string(data)), byteCount+len(data)
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(byteCount))
	for b.Loop() {
		maskCount = 0
		for _, text := range texts {
			redacted := redactor.RedactText(text)
			maskCount += strings.Count(redacted, redact.Mask) - strings.Count(text, redact.Mask)
			if before, _, found := strings.Cut(redacted, redact.Mask); found && testing.Verbose() {
				b.Logf("%q", text[max(0, len(before)-30):min(len(text), len(before)+40)])
			}
		}
	}
	b.ReportMetric(float64(byteCount)/1e6, "MB")
	b.ReportMetric(float64(maskCount), "masks")
}
