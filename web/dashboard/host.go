package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/host"
)

const probeLife = 15 * time.Second

type hostPage struct {
	Host               *host.Host
	Config             config.Config
	Version, PublicURL string
	Replays            int
	Room               host.Room
	Database           int64 // bytes
}

func (d *dashboard) showHost(c echo.Context) error {
	database, err := d.App.Store.Size(c.Request().Context())
	if err != nil {
		return err
	}
	room, err := host.MeasureRoom(d.App.Config)
	if err != nil {
		return err
	}
	return render(c, frame{Template: "host", Title: "Host", Tab: "host"}, hostPage{
		Host: d.App.Host, Config: d.App.Config, Version: d.Version, PublicURL: d.PublicURL,
		Replays: d.App.Sessions.Live(), Room: room, Database: database,
	})
}

type probeResult struct {
	host.Report
	At time.Time
}

// latestProbe shares a result for a short while, because a probe records and replays programs.
type latestProbe struct {
	mutex  sync.Mutex
	result probeResult
}

func (p *latestProbe) get(ctx context.Context, cfg config.Config) (probeResult, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if time.Since(p.result.At) > probeLife {
		report := host.Doctor(ctx, cfg)
		if err := ctx.Err(); err != nil {
			return probeResult{}, err // its failures say nothing about the machine
		}
		p.result = probeResult{report, time.Now()}
	}
	return p.result, nil
}

// showChecks is apart from showHost because it takes seconds. The Host page fetches it.
func (d *dashboard) showChecks(c echo.Context) error {
	result, err := d.probe.get(c.Request().Context(), d.App.Config)
	if err != nil {
		return err
	}
	return render(c, frame{Template: "checks", Title: "Checks", Tab: "host"}, result)
}
