package redact_test

import (
	"strings"
	"testing"

	"squadwatch/server/platform/redact"
)

// Each secret is between « and ».
var assignments = []string{
	"DB_PASSWORD=«hunter»\n", "export PGPASSWORD='«two words»' && psql", "API_TOKEN=«abcdefghij» make", "STRIPE_KEY=«9f8e7d6c5b4a»\n",
	"DB_PASS=«p&ss;w0rd!»\r\n", `{"password": "«correct horse»", "user": "ann"}`, `{"password":"«a\"quote»"}`,
	`{"command":"echo '{\"client_secret\": \"«s3cr3t-value»\"}'"}`, "db:\n  password: «swordfish»\n  port: 5432", "password = «Tr0ub4dor»\n",
	"x-api-key: «9f8e7d6c5b4a39281706»\n", `{"Authorization": "Basic «dXNlcjpwYXNzd29yZA==»"}`, "authorization: Token «9944b09199c62bcf9418ad84»\n",
	"Cookie: session=«4f2a9c1e7b3d; theme=dark»\nAccept: */*", "GET /v1?api_key=«plainword»&page=2 HTTP/1.1", "?access_token=«a1b2c3d4e5f6»&x=1",
	"host=db password=«letmein» dbname=app", "Server=db;Pwd=«letmein1»;Database=app", "AccountKey=«Zq7Xw2Lp9Rt4Vb8Nm3Kd+Hf1Js5Gc0Yu==»;Suffix=net",
	"curl -u admin:«opensesame» https://example.test", `curl --user "ann:«pa55word»" x`, `apiKey: '«k3y-9f8e7d6c»',`, `config["password"] = "«hunter2»"`,
	`password := "«hunter2»"`, `accessToken: "«Zq7Xw2Lp9Rt4Vb8N»"`, "//registry.example.test/:_authToken=«0b1c2d3e-4f5a-6b7c»\n",
}

var references = []string{
	"DB_PASSWORD=${PASSWORD}\n", `password: "{{ vault_password }}"`, `password = os.environ["DB_PASSWORD"]`, "token = process.env.TOKEN;", "API_KEY=$KEY ./run",
	`{"max_tokens": 4096, "input_tokens": 123456789}`, "connect(user=user, password=password)", "password: string;", "Password: cfg.Password,",
	"token := scanner.Next()", "if password == other {", `fmt.Println("password: ", value, "x")`, "The secret: nobody knows it.", "PWD=/home/ann/project\n",
	"API_KEY=<your key>", "OPENAI_API_KEY=your-key", `token: "identifier"`, "id-token: write\n", "docker run -u 1000:1000 -u root:root image", "git push -u origin main",
	"highs_and_lows_by_quarter.csv", "http://localhost:3000?email=a@b.test", "The bearer instruments are negotiable.", "npm_config_registry and hf_hub_download",
	"if strings.HasPrefix(text, \"-----BEGIN PRIVATE KEY-----\") {\n\treturn parseprivatekey(text)\n}\nreturn nil",
}

func TestAssignedSecretsAreMaskedInEverySplit(t *testing.T) {
	for _, marked := range assignments {
		before, remainder, _ := strings.Cut(marked, "«")
		secret, after, _ := strings.Cut(remainder, "»")
		text, expected := before+secret+after, before+redact.Mask+after
		if actual := newRedactor().RedactText(text); actual != expected {
			t.Errorf("RedactText(%q) = %q, expected %q", text, actual, expected)
			continue
		}
		for _, chunks := range listSplits(text) {
			if actual := redactWithHoldback(t, chunks...); actual != expected {
				t.Errorf("redactWithHoldback(%q) = %q, expected %q", chunks, actual, expected)
				break
			}
		}
	}
}

func TestReferencesAndOrdinaryTextAreKeptInEverySplit(t *testing.T) {
	for _, text := range references {
		for _, chunks := range append(listSplits(text), []string{text}) {
			if actual := redactWithHoldback(t, chunks...); actual != text {
				t.Errorf("redactWithHoldback(%q) = %q", chunks, actual)
				break
			}
		}
	}
	const sentence = "The bearer instruments are negotiable."
	if actual := redactChunks(t, strings.Split(sentence, "")...); actual != sentence {
		t.Errorf("separate appends of %q gave %q", sentence, actual)
	}
}
