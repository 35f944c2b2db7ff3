package otlp

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// maxNestedMessages bounds the messages in one span or resource. A 2-byte message decodes to about 100 bytes.
const maxNestedMessages = 500_000

var errTooManyMessages = apperror.New(errorcode.LimitExceeded, "a span or resource may hold at most %d nested messages", maxNestedMessages)

// An requestEncoding reads an export request one message at a time, so that it is never decoded whole.
type requestEncoding interface {
	// visitField calls visit with each encoded value of a field of message.
	visitField(message []byte, field protoreflect.FieldDescriptor, visit func(value []byte) error) error
	// unmarshal decodes message, unless it exceeds maxNestedMessages.
	unmarshal(message []byte, target proto.Message) error
}

type protobufEncoding struct{}

func (protobufEncoding) visitField(message []byte, field protoreflect.FieldDescriptor, visit func([]byte) error) error {
	return visitBytesFields(message, func(number protowire.Number, value []byte) error {
		if number != field.Number() {
			return nil
		}
		return visit(value)
	})
}

func (protobufEncoding) unmarshal(message []byte, target proto.Message) error {
	if len(message) > 2*maxNestedMessages {
		if err := countMessages(message, target.ProtoReflect().Descriptor(), 0, new(int)); err != nil {
			return err
		}
	}
	return proto.Unmarshal(message, target)
}

// visitBytesFields calls visit with each length-delimited field of a protobuf message.
func visitBytesFields(message []byte, visit func(protowire.Number, []byte) error) error {
	for len(message) > 0 {
		number, wireType, length := protowire.ConsumeField(message)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if wireType == protowire.BytesType {
			_, _, tagLength := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagLength:])
			if err := visit(number, value); err != nil {
				return err
			}
		}
		message = message[length:]
	}
	return nil
}

// countMessages adds message and its nested messages to count, and fails past maxNestedMessages.
func countMessages(message []byte, descriptor protoreflect.MessageDescriptor, depth int, count *int) error {
	if *count++; *count > maxNestedMessages {
		return errTooManyMessages
	}
	if depth > protowire.DefaultRecursionLimit {
		return fmt.Errorf("messages are nested more than %d levels deep", protowire.DefaultRecursionLimit)
	}
	return visitBytesFields(message, func(number protowire.Number, value []byte) error {
		if field := descriptor.Fields().ByNumber(number); field != nil && field.Message() != nil {
			return countMessages(value, field.Message(), depth+1, count)
		}
		return nil
	})
}

type jsonEncoding struct{}

// newJSONDecoder returns a decoder whose values alias message, since jsontext does not copy from a bytes.Buffer.
func newJSONDecoder(message []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(message))
}

func (jsonEncoding) visitField(message []byte, field protoreflect.FieldDescriptor, visit func([]byte) error) error {
	decoder := newJSONDecoder(message)
	err := readContainer(decoder, '{', string(field.Parent().Name()), func() error {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		if name := token.String(); name != field.JSONName() && name != field.TextName() || decoder.PeekKind() == 'n' {
			return decoder.SkipValue()
		}
		visitValue := func() error {
			value, err := decoder.ReadValue()
			if err != nil {
				return err
			}
			return visit(value)
		}
		if field.IsList() {
			return readContainer(decoder, '[', field.JSONName(), visitValue)
		}
		return visitValue()
	})
	if err != nil {
		return err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("unexpected data after the JSON object")
	}
	return nil
}

// readContainer reads an object or array that begins with opening, and calls readEntry for each entry.
func readContainer(decoder *jsontext.Decoder, opening jsontext.Kind, name string, readEntry func() error) error {
	token, err := decoder.ReadToken()
	if err == nil && token.Kind() != opening {
		return fmt.Errorf("%s must begin with %v", name, opening)
	}
	for err == nil && decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		err = readEntry()
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

func (jsonEncoding) unmarshal(message []byte, target proto.Message) error {
	if bytes.Count(message, []byte("{")) > maxNestedMessages {
		// Braces inside strings are not messages. protojson reports a syntax error.
		decoder, count := newJSONDecoder(message), 0
		for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
			if token.Kind() != '{' {
				continue
			}
			if count++; count > maxNestedMessages {
				return errTooManyMessages
			}
		}
	}
	return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(message, target)
}
