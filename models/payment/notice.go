package payment

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/store"
)

// Post is one HTTP delivery to a channel's notification URL.
type Post struct {
	Header http.Header
	// Body may be cut short anywhere past gateway.MaxNoticeBytes.
	Body   []byte
	Sender string
}

// Notify verifies a notification, and in one transaction logs and applies it.
// If it returns an error nothing was committed, and the gateway must not be acknowledged.
func (s *Service) Notify(ctx context.Context, channel *account.Channel, post Post) (*Notification, error) {
	now := s.Clock.Now()
	entry := &Notification{ID: NotificationID(newID("ntf_", now)), ChannelID: channel.ID, Sender: post.Sender, ReceivedAt: now}
	if len(post.Body) > gateway.MaxNoticeBytes {
		return entry, s.logStranger(ctx, entry, ReasonTooLarge)
	}
	notice, err := channel.Gateway.ReadNotice(post.Header, post.Body)
	trade := notice.Trade
	entry.NoticeID, entry.Payload = notice.ID, notice.Payload
	entry.OutTradeNo, entry.TradeNo, entry.TradeState, entry.Amount = trade.OutTradeNo, trade.TradeNo, trade.State, trade.Amount
	if rejection, ok := errors.AsType[*gateway.Rejection](err); ok {
		entry.Detail = rejection.Detail
		return entry, s.logStranger(ctx, entry, Reason(rejection.Reason))
	} else if err != nil {
		return nil, err
	}

	entry.Verified = true
	if err := s.applyNotice(ctx, channel, notice, entry); err != nil {
		return nil, err
	}
	s.Log.Info("notification", "order_id", orEmpty(entry.OrderID), "notification_id", entry.ID, "verdict", entry.Verdict, "reason", entry.Reason)
	return entry, nil
}

func orEmpty(id *OrderID) OrderID {
	if id == nil {
		return ""
	}
	return *id
}

func (s *Service) logStranger(ctx context.Context, entry *Notification, reason Reason) error {
	entry.judge(Rejected, reason)
	if !s.strangers.hasRoom(entry.ChannelID, entry.ReceivedAt) {
		return nil
	}
	s.Log.Warn("notification rejected", "notification_id", entry.ID, "channel_id", entry.ChannelID, "reason", reason)
	return s.DB.With(ctx).Create(entry).Error
}

func (n *Notification) judge(verdict Verdict, reason Reason) { n.Verdict, n.Reason = verdict, reason }

func (s *Service) applyNotice(ctx context.Context, channel *account.Channel, notice gateway.Notice, entry *Notification) error {
	if notice.Agreement.State != "" {
		return s.agreements.Hear(ctx, channel, notice.Agreement, entry)
	}
	if notice.Trade.State == "" {
		entry.judge(Ignored, ReasonNotATrade)
		return s.DB.With(ctx).Create(entry).Error
	}
	order, err := s.find(ctx, "out_trade_no", string(notice.Trade.OutTradeNo))
	switch {
	case errors.Is(err, ErrNoOrder):
		return s.logUnknownOrder(ctx, channel, notice.Trade, entry)
	case err != nil:
		return err
	case order.ChannelID != channel.ID:
		entry.judge(Rejected, ReasonOtherChannel)
		return s.DB.With(ctx).Create(entry).Error
	}
	entry.OrderID = &order.ID
	_, err = s.change(ctx, order, theGateway, func(c *change) error {
		c.evidence = Evidence(entry.ID)
		err := c.hear(notice, entry)
		c.tx.Later(entry)
		return err
	})
	return err
}

// logUnknownOrder rejects the notification, so that it comes again once the merchant has repeated the order.
func (s *Service) logUnknownOrder(ctx context.Context, channel *account.Channel, trade gateway.Trade, entry *Notification) error {
	merchant, err := s.Directory.Merchant(ctx, channel.MerchantID)
	if err != nil {
		return err
	}
	entry.judge(Rejected, ReasonUnknownOrder)
	return s.DB.Transact(ctx, func(tx *store.Tx) error {
		tx.Later(entry)
		if trade.State == gateway.TradePaid && strings.HasPrefix(string(trade.OutTradeNo), merchant.NumberPrefix) {
			(&Discrepancy{
				Kind: UnknownOrder, ChannelID: channel.ID, OutTradeNo: trade.OutTradeNo, TradeNo: trade.TradeNo,
				Day: clock.DayOf(cmp.Or(trade.PaidAt, entry.ReceivedAt)), Currency: trade.Currency, TheirAmount: &trade.Amount, OpenedAt: entry.ReceivedAt,
			}).open(tx)
		}
		return nil
	})
}

// hear applies a verified notice to its order, and gives the entry its verdict.
// Applying one twice changes nothing, so a repeat is told only by that.
func (c *change) hear(notice gateway.Notice, entry *Notification) error {
	order, trade := c.order, notice.Trade
	if trade.State != gateway.TradePaid && trade.Amount != 0 && trade.Amount != order.Amount {
		entry.judge(Rejected, ReasonWrongAmount)
		return nil
	}
	alreadyPaid := !notice.Unclear && order.Settled() && order.TradeNo == trade.TradeNo
	if reason := c.doubtAbout(notice); reason != "" && !alreadyPaid {
		entry.judge(Queried, reason)
		c.prompt()
		return nil
	}

	if trade.State == gateway.TradeClosed && order.Status == Paid {
		// It is an earlier status, unless the whole payment was refunded.
		defer c.prompt()
	}
	before := order.State
	receipt, err := c.observe(trade, FromNotification)
	switch {
	case errors.Is(err, errOtherOrdersTrade):
		entry.judge(Rejected, ReasonOtherOrder)
	case err != nil:
		return err
	case receipt != nil && receipt.Surplus != "":
		entry.judge(Surplus, Reason(receipt.Surplus))
	case order.State != before || len(c.afterwards) > 0:
		entry.judge(Applied, "")
	default:
		return c.judgeOldNews(trade, entry)
	}
	return nil
}

// doubtAbout never minds age alone, since redelivery takes a day.
func (c *change) doubtAbout(notice gateway.Notice) Reason {
	if notice.Unclear {
		return ReasonUnclear
	}
	for _, at := range []time.Time{notice.SentAt, notice.Trade.PaidAt} {
		switch {
		case at.IsZero():
		case at.After(c.now.Add(c.Policy.ClockSkew)):
			return ReasonFutureTime
		case at.Before(c.order.CreatedAt.Add(-c.Policy.ClockSkew)):
			return ReasonBeforeOrder
		}
	}
	return ""
}

func (c *change) judgeOldNews(trade gateway.Trade, entry *Notification) error {
	var seen bool
	err := c.tx.Raw("SELECT EXISTS (SELECT FROM notifications WHERE order_id = ? AND notice_id = ? AND trade_state = ? AND amount = ?)",
		c.order.ID, entry.NoticeID, trade.State, trade.Amount).Scan(&seen).Error
	switch {
	case seen:
		entry.judge(Duplicate, "")
	case trade.State == gateway.TradePaid && trade.Amount != c.order.Amount:
		entry.judge(Ignored, ReasonWrongAmount)
	case trade.State == gateway.TradeWaiting && c.order.Reach == ReachEnded, trade.State == gateway.TradeClosed && c.order.Settled():
		entry.judge(Ignored, ReasonEarlierStatus)
	default:
		entry.judge(Ignored, ReasonAlreadyKnown)
	}
	return err
}
