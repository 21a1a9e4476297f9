package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A tool may require that its call be a task, as revision 2025-11-25 has them: the call returns an id at once, and
// the result is asked for later. go-sdk knows nothing of that.

const (
	// taskLife is how long a server is asked to keep a task's result.
	taskLife = 24 * time.Hour
	// A server's own interval between polls is kept within these.
	minPoll, maxPoll = 100 * time.Millisecond, 5 * time.Second
	// questionTime is how long a task that wants input has to go on without it.
	questionTime = 5 * time.Second
	cancelTime   = time.Second
	maxHandle    = 2 << 10

	getTask, getTaskResult, cancelTask = "tasks/get", "tasks/result", "tasks/cancel"
)

// requiresTask reports whether a tool's definition, as its server lists it, says so.
func requiresTask(definition json.RawMessage) bool {
	var def struct{ Execution struct{ TaskSupport string } }
	return json.Unmarshal(definition, &def) == nil && def.Execution.TaskSupport == "required"
}

// A taskHandle names a task. It is stored as JSON. It has the task's time too, since a server that has started anew may
// give the same id to another.
type taskHandle struct {
	ID        string `json:"taskId"`
	CreatedAt string `json:"createdAt"`
}

type taskState struct {
	taskHandle
	Status, StatusMessage string
	PollInterval          float64 // in milliseconds
}

func (t taskState) pollInterval() time.Duration {
	asked := min(t.PollInterval, float64(maxPoll.Milliseconds()))
	return max(time.Duration(asked)*time.Millisecond, minPoll)
}

// startedTask returns the task that a call's result says has started.
func startedTask(result json.RawMessage) (_ taskHandle, ok bool) {
	var started struct{ Task taskHandle }
	ok = json.Unmarshal(result, &started) == nil && started.Task.ID != ""
	return started.Task, ok && len(started.Task.ID)+len(started.Task.CreatedAt) <= maxHandle
}

type asTaskKey struct{}

type taskCallParams struct {
	*mcp.CallToolParams
	Task map[string]int64 `json:"task"`
}

// asTask makes a task of a tools/call whose context asks for that.
func asTask(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		call, isCall := request.GetParams().(*mcp.CallToolParams)
		if isCall && ctx.Value(asTaskKey{}) == true {
			session, _ := request.GetSession().(*mcp.ClientSession)
			params := &taskCallParams{CallToolParams: call, Task: map[string]int64{"ttl": taskLife.Milliseconds()}}
			request = &mcp.ClientRequest[*taskCallParams]{Session: session, Params: params}
		}
		return next(ctx, method, request)
	}
}

type taskParams struct {
	mcp.ParamsBase
	ID string `json:"taskId"`
}

// ignoredResult stands for a result that the exchange has taken.
type ignoredResult struct{ mcp.ResultBase }

func addTaskMethods(client *mcp.Client) {
	for _, method := range []string{getTask, getTaskResult, cancelTask} {
		_ = mcp.AddSendingCustomMethod[*taskParams, *ignoredResult](client, method) // none is go-sdk's own
	}
}

// askOfTask makes a request about a task, which never calls its tool.
func (s *Server) askOfTask(ctx context.Context, method string, task taskHandle, asked *questions) (json.RawMessage, *tool.Error) {
	send := func(ctx context.Context, session *mcp.ClientSession) error {
		_, err := mcp.CallCustomMethod[*taskParams, *ignoredResult](ctx, session, method, &taskParams{ID: task.ID})
		return err
	}
	return s.request(ctx, operation{isCall: true, repeatable: true, asked: asked, send: send})
}

// followTask waits for a task that a call has just started. Nobody will ask again for a read's, so that is cancelled if
// it does not end.
func (s *Server) followTask(ctx context.Context, task taskHandle, request tool.Request) (tool.Value, *tool.Error) {
	if request.OnTask != nil {
		handle, _ := json.Marshal(task) // it holds only strings
		request.OnTask(string(handle))
	}
	value, failure := s.awaitTask(ctx, task, request.Repeatable)
	if request.Repeatable && failure != nil && failure.Fate == tool.Uncertain {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTime)
		defer cancel()
		_, _ = s.askOfTask(ctx, cancelTask, task, nil) // the server drops it in time anyway
	}
	return value, failure
}

// AwaitTask implements [tool.TaskRunner].
func (s *Server) AwaitTask(ctx context.Context, handle string) (tool.Value, *tool.Error) {
	var task taskHandle
	if err := json.Unmarshal([]byte(handle), &task); err != nil {
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Uncertain, "the stored task cannot be read: %v", err)
	}
	return s.awaitTask(ctx, task, false)
}

// awaitTask polls until a task has ended. The tool has been called, so only its own result says more than Uncertain.
func (s *Server) awaitTask(ctx context.Context, task taskHandle, isRead bool) (tool.Value, *tool.Error) {
	defer s.idle.begin(true)()
	for {
		state, failure := s.taskState(ctx, task)
		pause := time.Second
		switch {
		case failure == nil && state.Status != "working":
			return s.taskResult(ctx, state, isRead)
		case failure == nil:
			pause = state.pollInterval()
		case !failure.MayEnd || failure.Kind == tool.SignInRequired:
			return tool.Value{}, failure
		}

		select {
		case <-time.After(pause):
		case <-ctx.Done():
			unfinished := tool.Errorf(tool.Failed, tool.Uncertain, "server %s has not finished its task", s.config.Name)
			unfinished.MayEnd = true
			return tool.Value{}, unfinished
		}
	}
}

func (s *Server) taskState(ctx context.Context, task taskHandle) (taskState, *tool.Error) {
	var state taskState
	result, failure := s.askOfTask(ctx, getTask, task, nil)
	switch {
	case failure != nil:
		return state, ofStartedTask(failure)
	case json.Unmarshal(result, &state) != nil || state.taskHandle != task:
		return state, tool.Errorf(tool.Failed, tool.Uncertain, "server %s no longer knows the task that it started", s.config.Name)
	}
	return state, nil
}

// ofStartedTask turns the failure of a request about a task into one of the call that started it.
func ofStartedTask(failure *tool.Error) *tool.Error {
	wasAnswered := failure.Kind == tool.Failed && failure.Fate == tool.Declined || failure.TooLarge
	converted := tool.Errorf(failure.Kind, tool.Uncertain, "the call became a task, and then %s", failure.Message)
	converted.MayEnd = !wasAnswered
	return converted
}

// taskResult fetches the result of a task that has ended, or that wants input. The request for that result is where a
// server puts its question, and the refusal may let the task go on.
func (s *Server) taskResult(ctx context.Context, state taskState, isRead bool) (tool.Value, *tool.Error) {
	wantsInput := state.Status == "input_required"
	if wantsInput {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, questionTime)
		defer cancel()
	}
	var asked questions
	result, failure := s.askOfTask(ctx, getTaskResult, state.taskHandle, &asked)
	if failure == nil && wantsInput {
		state, failure = s.taskState(ctx, state.taskHandle)
	}
	said := fmt.Sprintf("%.8000q", state.StatusMessage)
	if failure == nil {
		// A task that has failed or been cancelled may have a result all the same, which must not pass for a success.
		var verdict struct{ IsError bool }
		if state.Status == "completed" || json.Unmarshal(result, &verdict) == nil && verdict.IsError {
			value, failure := toValue(result, isRead)
			return value, asked.addTo(failure)
		}
		return tool.Value{}, asked.addTo(tool.Errorf(tool.Failed, tool.Uncertain,
			"server %s left its task %.20q, with the message %s", s.config.Name, state.Status, said))
	}

	if wantsInput {
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Uncertain, "server %s has not finished its task: %s",
			s.config.Name, cannotAnswer(append(asked, said)))
	}
	failure = ofStartedTask(failure)
	failure.Message += fmt.Sprintf("; the task is %.20q, with the message %s", state.Status, said)
	return tool.Value{}, failure
}
