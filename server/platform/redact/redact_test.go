package redact_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"squadwatch/server/platform/redact"
)

const (
	configuredKey        = "c0rrectH0rseBatteryStaple77"
	configuredPassphrase = `tr0ub4dor "and" 三 more words!`
	randomText           = "Zq7Xw2Lp9Rt4Vb8Nm3Kd6Hf1Js5Gc0Yu2Ei4Oa7Q"
)

func newRedactor() *redact.Redactor {
	return redact.New(configuredKey, configuredPassphrase, "", "ollama")
}

// nodeRedactors redact alternate chunks of a text. Both have the test secrets, in different secret sets.
var nodeRedactors = [2]*redact.Redactor{newRedactor(), redact.New("another-node's-key", configuredPassphrase, configuredKey)}

// A secretSample is a secret with the public prefix and suffix that its format requires.
type secretSample struct{ prefix, secret, suffix string }

var secretSamples = []secretSample{
	{"", configuredKey, ""},
	{"", configuredPassphrase, ""},
	{"", `tr0ub4dor \"and\" 三 more words!`, ""},
	{"sk-", randomText, ""},
	{"sk-", "abcdefghijklmnopqrstuvwxyz", ""},
	{"sk-proj-", randomText + "-_" + randomText, ""},
	{"sk-ant-", "api03-" + randomText, ""},
	{"sk_live_", randomText, ""},
	{"sqw_", randomText, ""},
	{"ghp_", randomText[:36], ""},
	{"github_pat_", randomText[:22] + "_" + randomText[8:], ""},
	{"AKIA", "Z7Q4X2L9R5T3V8N6", ""},
	{"aws_secret_access_key = ", randomText[:20] + "/" + randomText[20:], ""},
	{"AIza", randomText[:35], ""},
	{"xoxb-", "1234567890-9876543210-" + randomText[:24], ""},
	{"eyJ", "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0." + randomText, ""},
	{"Authorization: Bearer ", randomText + "==", ""},
	{"postgres://admin:", "p4ss!" + randomText[:12], "@db.internal:5432/app"},
	{"-----BEGIN RSA PRIVATE KEY-----", "\n" + randomText + "\n+" + randomText + "\nQ1w2E3==\n", "-----END RSA PRIVATE KEY-----"},
	{"-----BEGIN PRIVATE KEY-----", `\n` + randomText + `\n`, "-----END PRIVATE KEY-----"},
}

var precedingTexts = []string{"", "key: ", `"`, `line\n`, `\u003e`, `\u00ae`, "密钥是", "\x1b[32m", "KEY=", "%20"}

var nonSecretTexts = []string{
	"the task-management-system-for-everyone and risk-assessment-2024-final, on disk-encryption-layer",
	"a desk-booking-application uses sk-learn and sk-learn-compatible-estimators",
	"task-550e8400e29b41d4a716446655440000 ran task_test_everything_again",
	"Bearer authentication needs a Bearer token, as in Bearer $TOKEN",
	"see http://localhost:8080/a:b@c, (http://localhost:3000).Then https://example.com/@me and ssh://git@host:22",
	"keyJsonSerializerFactory.createDefaultInstance() in ASIA, by ollama",
	"法规第12条 ✅ 100%_",
}

func redactChunks(t interface{ Errorf(string, ...any) }, chunks ...string) string {
	var output strings.Builder
	state := ""
	for i, chunk := range chunks {
		var text string
		text, state = nodeRedactors[i%2].RedactDelta(state, chunk, i == len(chunks)-1)
		output.WriteString(text)
		if len(state) > 200 || strings.ContainsFunc(state, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("state %q is not short and printable", state)
		}
	}
	return output.String()
}

// redactWithHoldback redacts chunks after passing them through a Holdback.
func redactWithHoldback(t interface{ Errorf(string, ...any) }, chunks ...string) string {
	r := nodeRedactors[0]
	var releasedChunks []string
	var holdback redact.Holdback
	for _, chunk := range chunks {
		releasedChunks = append(releasedChunks, holdback.Push(r, chunk))
	}
	return redactChunks(t, append(releasedChunks, holdback.Flush())...)
}

// listSplits returns every split of text into two chunks, and its split into single runes.
func listSplits(text string) [][]string {
	splits := [][]string{strings.Split(text, "")}
	for offset := range text {
		splits = append(splits, []string{text[:offset], text[offset:], ""})
	}
	return splits
}

// findLeak returns a substring of the secret, after its first exposedBytes bytes, that output contains, or "".
func (s secretSample) findLeak(output string, exposedBytes int) string {
	for offset := max(0, exposedBytes-4); offset+5 <= len(s.secret); offset++ {
		chunk := s.secret[offset : offset+5]
		// All samples use randomText, so a match may be the exposed prefix of another secret.
		isSharedPrefix := exposedBytes > 0 && strings.Contains(randomText[:exposedBytes], chunk[1:])
		if !isSharedPrefix && strings.Contains(output, chunk) {
			return chunk
		}
	}
	return ""
}

func TestTextMasksCompleteSecrets(t *testing.T) {
	for text, expected := range map[string]string{
		"use sk-" + randomText + ", then":                                                   "use [redacted], then",
		"x" + configuredKey + "y" + configuredKey:                                           "x[redacted]y[redacted]",
		"Bearer " + randomText + ". Next":                                                   "Bearer [redacted]. Next",
		"redis://:pw@host and amqp://u:p@ss@h/":                                             "redis://:[redacted]@host and amqp://u:[redacted]@h/",
		"https://ghp_" + randomText + ":x@github.com":                                       "https://[redacted]:[redacted]@github.com",
		"-----BEGIN EC PRIVATE KEY-----\n-" + randomText + "\n-----END EC PRIVATE KEY-----": "-----BEGIN EC PRIVATE KEY-----[redacted]-----END EC PRIVATE KEY-----",
		"it starts with -----BEGIN PRIVATE KEY----- and ends":                               "it starts with -----BEGIN PRIVATE KEY----- and ends",
	} {
		if actual := newRedactor().RedactText(text); actual != expected {
			t.Errorf("Text(%q) = %q, expected %q", text, actual, expected)
		}
	}
}

func TestEverySplitOfEverySecret(t *testing.T) {
	for _, s := range secretSamples {
		for _, before := range precedingTexts {
			text := before + s.prefix + s.secret + s.suffix + "   之后"
			redacted := newRedactor().RedactText(text)
			if s.findLeak(redacted, 0) != "" {
				t.Fatalf("Text(%q) = %q", text, redacted)
			}
			for _, chunks := range listSplits(text) {
				output := redactChunks(t, chunks...)
				if s.findLeak(output, 8) != "" || !strings.HasPrefix(output, before) || !strings.HasSuffix(output, " 之后") {
					t.Fatalf("redactChunks(%q) = %q", chunks, output)
				}
				if output := redactWithHoldback(t, chunks...); s.findLeak(output, 0) != "" {
					t.Fatalf("redactWithHoldback(%q) = %q", chunks, output)
				}
			}
		}
	}
}

func TestConfiguredKeyIsMaskedInsideWord(t *testing.T) {
	for _, chunks := range listSplits("glued" + configuredKey) {
		if output := redactChunks(t, chunks...); secretSamples[0].findLeak(output, 8) != "" {
			t.Errorf("redactChunks(%q) = %q", chunks, output)
		}
	}
}

func TestEverySplitOfOrdinaryText(t *testing.T) {
	for _, text := range nonSecretTexts {
		for _, chunks := range append(listSplits(text), []string{text}) {
			if chunks[0] == "k" {
				continue // Without its first letter, "keyJ…" is indistinguishable from a JWT.
			}
			if output := redactChunks(t, chunks...); output != text {
				t.Fatalf("redactChunks(%q) = %q", chunks, output)
			}
		}
	}
}

func TestMultipleSecretsInRandomChunks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		selectedSamples := rapid.SliceOfN(rapid.SampledFrom(secretSamples), 1, 4).Draw(t, "secrets")
		text := ""
		for _, s := range selectedSamples {
			text += rapid.SampledFrom(precedingTexts).Draw(t, "before") + s.prefix + s.secret + s.suffix + "   and "
		}
		var chunks []string
		for remainingRunes := []rune(text); len(remainingRunes) > 0; {
			size := min(len(remainingRunes), rapid.IntRange(0, 30).Draw(t, "size"))
			chunks, remainingRunes = append(chunks, string(remainingRunes[:size])), remainingRunes[size:]
			if len(chunks) > 500 {
				chunks, remainingRunes = append(chunks, string(remainingRunes)), nil
			}
		}
		output := redactChunks(t, chunks...)
		for _, s := range selectedSamples {
			if s.findLeak(output, 8) != "" || strings.Count(output, " and ") != len(selectedSamples) {
				t.Fatalf("redactChunks(%q) = %q", chunks, output)
			}
		}
	})
}

func TestMaskingEndsAfterPEMKeyWithoutFooter(t *testing.T) {
	output := redactChunks(t, "-----BEGIN PRIVATE KEY-----\n"+randomText, strings.Repeat("\nlater output", 20), "\nthe end")
	if strings.Contains(output, randomText[8:]) || !strings.HasSuffix(output, "later output\nthe end") {
		t.Errorf("output = %q, expected the key masked and the later text unchanged", output)
	}
}

func TestNonSecretTextNeedsNoAllocationOrState(t *testing.T) {
	r := newRedactor()
	allocations := testing.AllocsPerRun(10, func() {
		for _, text := range []string{"The members", " compare", " both rules.\n", "法规", nonSecretTexts[0]} {
			if output, state := r.RedactDelta("", text, false); output != text || state != "" || r.RedactText(text) != text || new(redact.Holdback).Push(r, text) != text {
				t.Errorf("Continue(%q) = %q with state %q, expected unchanged text and no state", text, output, state)
			}
		}
	})
	if allocations != 0 {
		t.Errorf("allocations = %v, expected 0", allocations)
	}
}

func FuzzContinue(f *testing.F) {
	for _, s := range secretSamples {
		f.Add(s.prefix+s.secret[:5], s.secret[5:]+s.suffix)
	}
	r := newRedactor()
	f.Fuzz(func(t *testing.T, first, second string) {
		if !utf8.ValidString(first) || !utf8.ValidString(second) {
			t.Skip()
		}
		for _, output := range []string{redactChunks(t, first, second), r.RedactText(first + second), redactWithHoldback(t, first, second)} {
			if !utf8.ValidString(output) || strings.Contains(output, configuredKey) {
				t.Errorf("chunks %q and %q were redacted to %q", first, second, output)
			}
		}
		r.RedactDelta(first, second, false) // An invalid state must not cause a panic.
	})
}

func BenchmarkContinue(b *testing.B) {
	r, text := newRedactor(), "The analyst compares both regulations, section by section. "
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		r.RedactDelta("", text, false)
	}
}
