package otlp

import (
	"strconv"

	"github.com/tidwall/gjson"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
)

// attributes holds the attributes of a span or resource, by key.
type attributes map[string]*commonpb.AnyValue

func indexAttributes(pairs []*commonpb.KeyValue) attributes {
	a := make(attributes, len(pairs))
	for _, pair := range pairs {
		a[pair.GetKey()] = pair.GetValue()
	}
	return a
}

// findText returns the value of the first of keys that is set. A non-string value is encoded as JSON.
func (a attributes) findText(keys ...string) string {
	for _, key := range keys {
		switch value := a[key].GetValue().(type) {
		case nil:
		case *commonpb.AnyValue_StringValue:
			return value.StringValue
		default:
			return string(appendJSON(nil, a[key]))
		}
	}
	return ""
}

func (a attributes) findCount(keys ...string) int {
	count, _ := strconv.ParseInt(a.findText(keys...), 10, 32) // A non-numeric value yields 0.
	return int(count)
}

func appendJSON(out []byte, value *commonpb.AnyValue) []byte {
	switch v := value.GetValue().(type) {
	case *commonpb.AnyValue_StringValue:
		return gjson.AppendJSONString(out, v.StringValue)
	case *commonpb.AnyValue_BoolValue:
		return strconv.AppendBool(out, v.BoolValue)
	case *commonpb.AnyValue_IntValue:
		return strconv.AppendInt(out, v.IntValue, 10)
	case *commonpb.AnyValue_DoubleValue:
		return strconv.AppendFloat(out, v.DoubleValue, 'f', -1, 64)
	case *commonpb.AnyValue_ArrayValue:
		return appendList(out, "[]", v.ArrayValue.GetValues(), appendJSON)
	case *commonpb.AnyValue_KvlistValue:
		return appendList(out, "{}", v.KvlistValue.GetValues(), func(out []byte, pair *commonpb.KeyValue) []byte {
			return appendJSON(append(gjson.AppendJSONString(out, pair.GetKey()), ':'), pair.GetValue())
		})
	default:
		return append(out, "null"...)
	}
}

func appendList[T any](out []byte, brackets string, values []T, appendValue func([]byte, T) []byte) []byte {
	out = append(out, brackets[0])
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendValue(out, value)
	}
	return append(out, brackets[1])
}
