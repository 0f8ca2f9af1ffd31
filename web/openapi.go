package web

import (
	"net/http"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/labstack/echo/v4"
)

// The few parts of OpenAPI 3.1 that the API needs.
type (
	apiDocument struct {
		OpenAPI    string                                  `json:"openapi"`
		Info       map[string]string                       `json:"info"`
		Security   []map[string][]string                   `json:"security"`
		Components map[string]map[string]map[string]string `json:"components"`
		Paths      map[string]apiPath                      `json:"paths"`
	}
	apiPath      map[string]apiOperation
	apiOperation struct {
		ID          string             `json:"operationId"`
		Description string             `json:"description"`
		Parameters  []apiParameter     `json:"parameters,omitempty"`
		RequestBody *apiBody           `json:"requestBody,omitempty"`
		Responses   map[string]apiBody `json:"responses"`
	}
	apiParameter struct {
		Name     string             `json:"name"`
		In       string             `json:"in"`
		Required bool               `json:"required"`
		Schema   *jsonschema.Schema `json:"schema"`
	}
	apiBody struct {
		Description string                                   `json:"description"`
		Content     map[string]map[string]*jsonschema.Schema `json:"content"`
	}
)

func bodyOf(description, mediaType string, schema *jsonschema.Schema) apiBody {
	return apiBody{description, map[string]map[string]*jsonschema.Schema{mediaType: {"schema": schema}}}
}

func responses(status string, success apiBody) map[string]apiBody {
	text := &jsonschema.Schema{Type: "string"}
	failure := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{"error": text, "code": {Type: "string"}}}
	return map[string]apiBody{status: success, "default": bodyOf("The cause of the failure, and the next step.", jsonType, failure)}
}

func (s *Server) openAPI(c echo.Context) error {
	paths := tracePaths()
	for _, tool := range s.calls.Tools() {
		replies := responses("200", bodyOf(`The result, or {"status": "running", "job_id": ...} for the wait tool.`, jsonType, tool.Output))
		paths["/api/tools/"+tool.Name] = apiPath{"post": {
			ID: tool.Name, Description: tool.Description, RequestBody: new(bodyOf("The arguments.", jsonType, tool.Input)), Responses: replies,
		}}
		if list, ok := listRoutes[tool.Name]; ok {
			get := apiOperation{ID: "get_" + list, Description: tool.Description, Responses: replies}
			for _, name := range tool.Input.PropertyOrder {
				get.Parameters = append(get.Parameters, apiParameter{name, "query", false, tool.Input.Properties[name]})
			}
			if paths["/api/"+list] == nil {
				paths["/api/"+list] = apiPath{}
			}
			paths["/api/"+list]["get"] = get
		}
	}
	return c.JSON(http.StatusOK, apiDocument{
		OpenAPI: "3.1.0", Info: map[string]string{"title": "rrscope", "version": Version}, Paths: paths,
		Security:   []map[string][]string{{"token": {}}},
		Components: map[string]map[string]map[string]string{"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
	})
}

func tracePaths() map[string]apiPath {
	text, file := &jsonschema.Schema{Type: "string"}, &jsonschema.Schema{Type: "string", Format: "binary"}
	named := bodyOf("The trace's name.", jsonType, &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{"trace": text}})
	inPath := []apiParameter{{"name", "path", true, text}}
	return map[string]apiPath{
		"/api/traces": {"post": {
			ID: uploadAction, Description: "Upload a packed trace.", Parameters: []apiParameter{{"name", "query", false, text}},
			RequestBody: new(bodyOf("A tar archive: plain, gzip or zstd.", "application/octet-stream", file)), Responses: responses("201", named),
		}},
		"/api/traces/{name}": {
			"get": {
				ID: downloadAction, Description: "Download a trace.", Parameters: inPath,
				Responses: responses("200", bodyOf("A gzipped tar archive.", archiveType, file)),
			},
			"delete": {ID: "delete_trace", Description: "Delete a trace.", Parameters: inPath, Responses: responses("200", named)},
		},
	}
}
