package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"

	otlpadapter "squadwatch/server/adapter/otlp"
	"squadwatch/server/api/auth"
	"squadwatch/server/api/reqbody"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
)

const protobufType = "application/x-protobuf"

// ServeHTTP serves POST /v1/traces. The query parameter end names a trace to finish immediately. With reimport=true, spans
// of a deleted run create it again.
func (t *Receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // Any type other than protobuf is parsed as JSON.
	isJSON := mediaType != protobufType && mediaType != "application/protobuf"
	rejectedCount, err := t.handleExport(w, r, isJSON)
	if err != nil {
		apperror.WriteResponse(w, r, db.ClassifyError(err))
		return
	}
	contentType, encodeResponse := "application/json", encodeJSONResponse
	if !isJSON {
		contentType, encodeResponse = protobufType, encodeProtobufResponse
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(encodeResponse(rejectedCount)) // The client may have disconnected.
}

// handleExport stores the request's spans, and returns the number rejected because their run has ended or was deleted.
func (t *Receiver) handleExport(w http.ResponseWriter, r *http.Request, isJSON bool) (rejectedCount int, err error) {
	content, body, err := reqbody.ReadContent(w, r)
	if err != nil {
		return 0, err
	}
	defer body.Release()
	traces, err := otlpadapter.ParseSpans(content, isJSON)
	if apperror.HasCode(err, errorcode.LimitExceeded) {
		return 0, err
	} else if err != nil {
		return 0, apperror.New(errorcode.Invalid, "the body is not an OTLP trace export: %.300s", t.recorder.Redact(err.Error()))
	}
	project := cmp.Or(auth.GetPrincipal(r.Context()).Project, "default")
	reimport := r.URL.Query().Get("reimport") == "true"
	for id, spans := range traces {
		if reimport {
			if err := t.writer.ClearDeletedKey(r.Context(), project, otlpadapter.FormatRunKey(id)); err != nil {
				return 0, err
			}
		}
		err := t.addSpans(r.Context(), traceKey{Project: project, ID: id}, spans)
		if apperror.HasCode(err, errorcode.Conflict) || apperror.HasCode(err, errorcode.Deleted) || errors.Is(err, store.ErrNoRun) {
			rejectedCount += len(spans)
		} else if err != nil {
			return 0, err
		}
	}
	for _, id := range r.URL.Query()["end"] {
		openTraces, err := t.store.findTraces(r.Context(), traceKey{Project: project, ID: id})
		if err == nil && len(openTraces) > 0 && !openTraces[0].IsInterrupted {
			err = t.finishTrace(r.Context(), openTraces[0])
		}
		if err != nil {
			return 0, err
		}
	}
	return rejectedCount, nil
}

const rejectedMessage = "the run of these spans has ended or was deleted"

func encodeJSONResponse(rejectedCount int) []byte {
	if rejectedCount == 0 {
		return []byte("{}")
	}
	return fmt.Appendf(nil, `{"partialSuccess":{"rejectedSpans":"%d","errorMessage":%q}}`, rejectedCount, rejectedMessage)
}

// encodeProtobufResponse encodes an ExportTraceServiceResponse, whose generated package would bring in gRPC.
func encodeProtobufResponse(rejectedCount int) []byte {
	if rejectedCount == 0 {
		return nil
	}
	partial := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(rejectedCount))
	partial = protowire.AppendString(protowire.AppendTag(partial, 2, protowire.BytesType), rejectedMessage)
	return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), partial)
}
