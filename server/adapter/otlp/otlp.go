// Package otlp converts OpenTelemetry trace exports to events.
package otlp

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"squadwatch/server/adapter"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// Format is the name of the format.
const Format adapter.Format = "otel"

// Spec defines Format.
var Spec = &adapter.Spec{
	Format:    Format,
	Alias:     "otlp",
	Program:   "otel",
	RootRole:  "agent",
	Matches:   isFormatLine,
	NewParser: newParser,
}

// A parser passes each export request in a file of OTLP JSON to Options.OnSpans.
type parser struct{ opts adapter.Options }

func isFormatLine(_ string, line gjson.Result) bool {
	return adapter.FindFirst(line, "resourceSpans", "resource_spans").IsArray()
}

func newParser(s *adapter.Source) adapter.Parser { return parser{s.Options()} }

func (p parser) ParseLine(line gjson.Result) error {
	if !isFormatLine("", line) {
		return adapter.UnknownTypeError(line.Get("@keys.0").Str)
	}
	if p.opts.OnSpans == nil {
		return errors.New("OTLP spans are not supported in this input; export them to /v1/traces")
	}
	return p.opts.OnSpans([]byte(line.Raw))
}

// maxRequestSpans bounds the spans of one export request.
const maxRequestSpans = 500_000

// The fields that lead to a span. TracesData has the fields of an export request, and needs no gRPC.
var (
	resourceSpansField = findField(new(tracepb.TracesData), "resource_spans")
	resourceField      = findField(new(tracepb.ResourceSpans), "resource")
	scopeSpansField    = findField(new(tracepb.ResourceSpans), "scope_spans")
	spansField         = findField(new(tracepb.ScopeSpans), "spans")
)

func findField(message proto.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return message.ProtoReflect().Descriptor().Fields().ByName(name)
}

// ParseSpans reads an OTLP export request, and returns its spans by trace id.
func ParseSpans(request []byte, isJSON bool) (map[string][]Span, error) {
	var encoding requestEncoding = protobufEncoding{}
	if isJSON {
		encoding = jsonEncoding{}
	}
	traces, spanCount := map[string][]Span{}, 0
	addSpan := func(encoded []byte, service string) error {
		if spanCount++; spanCount > maxRequestSpans {
			return apperror.New(errorcode.LimitExceeded, "a request may hold at most %d spans", maxRequestSpans)
		}
		var raw tracepb.Span
		if err := encoding.unmarshal(encoded, &raw); err != nil {
			return err
		}
		trace, span := formatID(raw.GetTraceId(), 16), readSpan(&raw, service)
		if trace == "" || span.ID == "" {
			return errors.New("invalid span: traceId must be 16 bytes and spanId 8 bytes, and neither may be all zeros")
		}
		traces[trace] = append(traces[trace], span)
		return nil
	}
	err := encoding.visitField(request, resourceSpansField, func(resourceSpans []byte) error {
		service, err := readServiceName(encoding, resourceSpans)
		if err != nil {
			return err
		}
		return encoding.visitField(resourceSpans, scopeSpansField, func(scopeSpans []byte) error {
			return encoding.visitField(scopeSpans, spansField, func(span []byte) error { return addSpan(span, service) })
		})
	})
	if err != nil {
		return nil, err
	}
	return traces, nil
}

func readServiceName(encoding requestEncoding, resourceSpans []byte) (service string, err error) {
	err = encoding.visitField(resourceSpans, resourceField, func(encoded []byte) error {
		var resource resourcepb.Resource
		err := encoding.unmarshal(encoded, &resource)
		service = cmp.Or(indexAttributes(resource.GetAttributes()).findText("service.name"), service)
		return err
	})
	return service, err
}

// formatID returns id in hexadecimal, or "" if it is all zeros or not size bytes long.
func formatID(id []byte, size int) string {
	// OTLP JSON writes ids in hex, which protojson has read as base64.
	if len(id) == size*3/2 {
		id, _ = hex.DecodeString(base64.StdEncoding.EncodeToString(id)) // Invalid hex yields a short id, which is rejected below.
	}
	if len(id) != size || strings.Trim(string(id), "\x00") == "" {
		return ""
	}
	return hex.EncodeToString(id)
}

var spanKinds = map[string]SpanKind{
	"invoke_agent": AgentSpan, "execute_tool": ToolSpan, "chat": ModelSpan, "text_completion": ModelSpan, "generate_content": ModelSpan,
	"ai.streamText": AgentSpan, "ai.generateText": AgentSpan, "ai.streamObject": AgentSpan, "ai.generateObject": AgentSpan,
	"ai.streamText.doStream": ModelSpan, "ai.generateText.doGenerate": ModelSpan,
	"ai.streamObject.doStream": ModelSpan, "ai.generateObject.doGenerate": ModelSpan, "ai.toolCall": ToolSpan,
}

func readSpan(raw *tracepb.Span, service string) Span {
	// A time that is out of range is replaced by the other one.
	start, end := parseSpanTime(raw.GetStartTimeUnixNano()), parseSpanTime(raw.GetEndTimeUnixNano())
	a := indexAttributes(raw.GetAttributes())
	span := Span{
		ID: formatID(raw.GetSpanId(), 8), Parent: formatID(raw.GetParentSpanId(), 8),
		Kind:  spanKinds[a.findText("gen_ai.operation.name", "ai.operationId")],
		Start: cmp.Or(start, end), End: cmp.Or(end, start),
	}
	if span.Kind == OtherSpan && a.findText("gen_ai.operation.name") == "" && a.findText("gen_ai.system") != "" {
		span.Kind = ModelSpan
	}
	if raw.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR {
		span.Error = event.TruncateEnd(cmp.Or(raw.GetStatus().GetMessage(), a.findText("error.type"), "The span ended with an error."), event.MaxMessageBytes)
	}
	switch span.Kind {
	case ToolSpan:
		span.Name = adapter.SanitizeID(a.findText("gen_ai.tool.name", "ai.toolCall.name"), "tool")
		span.Content = parseToolContent(span, a)
	case AgentSpan, ModelSpan:
		span.Name = adapter.SanitizeID(a.findText("gen_ai.agent.name", "ai.telemetry.functionId"), "")
		span.Content = parseReplyContent(a)
	default:
		return span
	}
	span.Content.Service = adapter.SanitizeID(service, "")
	return span
}

func parseSpanTime(nanos uint64) time.Time {
	if t := time.Unix(int64(nanos/1e9), int64(nanos%1e9)).UTC(); event.IsTimeInRange(t) {
		return t
	}
	return time.Time{}
}

func parseToolContent(span Span, a attributes) *SpanContent {
	input, output := a.findText("gen_ai.tool.call.arguments", "ai.toolCall.args"), a.findText("gen_ai.tool.call.result", "ai.toolCall.result")
	if strings.HasPrefix(output, `"`) && gjson.Valid(output) {
		output = gjson.Parse(output).Str
	}
	return &SpanContent{Input: input, Output: adapter.RedactToolOutput(span.Name, input, cmp.Or(output, span.Error))}
}

// parseReplyContent returns the last user message, the reply and the usage. It omits instructions, tool definitions and history.
func parseReplyContent(a attributes) *SpanContent {
	content := &SpanContent{
		Model:        a.findText("gen_ai.response.model", "gen_ai.request.model", "ai.model.id"),
		InputTokens:  a.findCount("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "ai.usage.inputTokens", "ai.usage.promptTokens"),
		OutputTokens: a.findCount("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "ai.usage.outputTokens", "ai.usage.completionTokens"),
		CachedTokens: a.findCount("gen_ai.usage.cache_read.input_tokens", "ai.usage.cachedInputTokens"),
	}
	prompt := gjson.Parse(a.findText("gen_ai.input.messages", "ai.prompt.messages", "ai.prompt"))
	content.Input = prompt.Get("prompt").Str
	for _, message := range adapter.FindFirst(prompt, "messages", "@this").Array() {
		if message.Get("role").Str == "user" {
			content.Input = cmp.Or(joinTextParts(message), message.Get("content").Str, content.Input)
		}
	}
	if thought := a.findText("ai.response.reasoning"); thought != "" {
		content.Thoughts = []string{thought}
	}
	content.Output = a.findText("ai.response.text", "ai.response.object")
	for _, message := range gjson.Parse(a.findText("gen_ai.output.messages")).Array() {
		for _, thought := range message.Get(`parts.#(type=="reasoning")#.content`).Array() {
			content.Thoughts = append(content.Thoughts, thought.Str)
		}
		content.Output = cmp.Or(joinTextParts(message), content.Output)
	}
	return content
}

func joinTextParts(message gjson.Result) string {
	var text strings.Builder
	for _, part := range adapter.FindFirst(message, "parts", "content").Array() {
		if part.Get("type").Str == "text" {
			text.WriteString(adapter.FindFirst(part, "content", "text").Str)
		}
	}
	return text.String()
}
